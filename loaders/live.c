#include "loaders/live.h"

#include "loaders/binaries/binaries.h"
#include "loaders/formats/perf/reader.h"

enum {
    SPARE_BINARIES = 4000 // Beyond those of the recording's modules.
};

struct LiveLoader {
    LoadOptions options;
    Input *input; // It has a name, and no bytes.
    Load load;
    PerfReader *reader;
    Profile *last; // The newest snapshot, whose names the next extends; or NULL.
    bool has_ended;
};

LiveLoader *live_loader_new(const LoadOptions *options, const char *name) {
    LiveLoader *loader = memory_zeroed(1, sizeof *loader);
    loader->options = load_options_copy(options);
    loader->options.paths.detaches = true;
    loader->input = input_from_memory(name, "", 0);
    loader->load =
        (Load){loader->input, &loader->options, binaries_new(&loader->options.paths), .builder = builder_new()};
    builder_begin_source(loader->load.builder, name, "perf");
    loader->reader = perf_reader_new(&loader->load);
    return loader;
}

static void renew_binaries(LiveLoader *loader) {
    binaries_free(loader->load.binaries);
    loader->load.binaries = binaries_new(&loader->options.paths);
    perf_reader_renew(loader->reader);
}

bool live_loader_add(LiveLoader *loader, const void *bytes, size_t size, Error *error) {
    if (binaries_count(loader->load.binaries) > builder_recording(loader->load.builder)->modules.count + SPARE_BINARIES)
        renew_binaries(loader);
    return perf_reader_add(loader->reader, bytes, size, error) || error_in_file(error, loader->input->name);
}

Profile *live_loader_snapshot(LiveLoader *loader, Detail detail, Progress *progress) {
    Recording *recording = perf_reader_snapshot(loader->reader);
    if (!recording)
        return NULL;
    recording->partial = !loader->has_ended;
    Symbols *symbols = resolve_growth(loader->last, recording, loader->load.binaries, detail, progress);
    profile_release(loader->last);
    loader->last = symbols ? profile_new(recording, symbols) : NULL;
    recording_release(recording);
    return loader->last ? profile_retain(loader->last) : NULL;
}

void live_loader_end(LiveLoader *loader) {
    loader->has_ended = true;
    perf_reader_close_stream(loader->reader);
}

void live_loader_rescan(LiveLoader *loader, const SearchPaths *paths) {
    SearchPaths copy = search_paths_copy(paths);
    search_paths_free(&loader->options.paths);
    loader->options.paths = copy;
    loader->options.paths.detaches = true;
    renew_binaries(loader);
}

void live_loader_free(LiveLoader *loader) {
    if (!loader)
        return;
    perf_reader_free(loader->reader);
    profile_release(loader->last);
    builder_abandon(loader->load.builder);
    binaries_free(loader->load.binaries);
    input_close(loader->input);
    load_options_free(&loader->options);
    free(loader);
}
