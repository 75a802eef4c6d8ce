#include "loaders/live.h"

#include "loaders/binaries/binaries.h"
#include "loaders/formats/perf/reader.h"

struct LiveLoader {
    LoadOptions options;
    Input *input; // It has a name, and no bytes.
    Load load;
    PerfReader *reader;
    bool has_ended;
};

LiveLoader *live_loader_new(const LoadOptions *options, const char *name) {
    LiveLoader *loader = memory_zeroed(1, sizeof *loader);
    loader->options = load_options_copy(options);
    loader->input = input_from_memory(name, "", 0);
    loader->load = (Load){loader->input, &loader->options, binaries_new(&options->paths), .builder = builder_new()};
    builder_begin_source(loader->load.builder, name, "perf");
    loader->reader = perf_reader_new(&loader->load);
    return loader;
}

bool live_loader_add(LiveLoader *loader, const void *bytes, size_t size, Error *error) {
    return perf_reader_add(loader->reader, bytes, size, error) || error_in_file(error, loader->input->name);
}

Profile *live_loader_snapshot(LiveLoader *loader, Detail detail, Progress *progress) {
    Recording *recording = perf_reader_snapshot(loader->reader);
    if (!recording)
        return NULL;
    recording->partial = !loader->has_ended;
    Symbols *symbols = resolve_symbols(recording, loader->load.binaries, detail, progress);
    Profile *profile = symbols ? profile_new(recording, symbols) : NULL;
    recording_release(recording);
    return profile;
}

void live_loader_end(LiveLoader *loader) {
    loader->has_ended = true;
    perf_reader_close_stream(loader->reader);
}

void live_loader_rescan(LiveLoader *loader, const SearchPaths *paths) {
    SearchPaths copy = search_paths_copy(paths);
    search_paths_free(&loader->options.paths);
    loader->options.paths = copy;
    binaries_free(loader->load.binaries);
    loader->load.binaries = binaries_new(&copy);
}

void live_loader_free(LiveLoader *loader) {
    if (!loader)
        return;
    perf_reader_free(loader->reader);
    builder_abandon(loader->load.builder);
    binaries_free(loader->load.binaries);
    input_close(loader->input);
    load_options_free(&loader->options);
    free(loader);
}
