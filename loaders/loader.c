#include "loaders/loader.h"

#include "loaders/binaries/binaries.h"
#include "loaders/formats/formats.h"

#include <errno.h>
#include <unistd.h>

struct Loader {
    LoadOptions options;
    VEC(Input *) inputs;
    Binaries *binaries;
};

LoadOptions load_options_copy(const LoadOptions *options) {
    LoadOptions copy = *options;
    copy.files = path_list_copy(&options->files);
    copy.paths = search_paths_copy(&options->paths);
    copy.format = memory_strdup_or_null(options->format);
    copy.target_dir = memory_strdup_or_null(options->target_dir);
    copy.timings = memory_strdup_or_null(options->timings);
    return copy;
}

void load_options_free(LoadOptions *options) {
    path_list_free(&options->files);
    search_paths_free(&options->paths);
    free(options->format);
    free(options->target_dir);
    free(options->timings);
    *options = (LoadOptions){0};
}

Loader *loader_new(const LoadOptions *options) {
    Loader *loader = memory_zeroed(1, sizeof *loader);
    loader->options = load_options_copy(options);
    return loader;
}

LoadOptions *loader_options(Loader *loader) {
    return &loader->options;
}

static bool open_inputs(Loader *loader, Progress *progress, Error *error) {
    while (loader->inputs.count < loader->options.files.count) {
        Input *input = input_open(loader->options.files.items[loader->inputs.count], progress, error);
        if (!input)
            return false;
        vec_push(&loader->inputs, input);
    }
    return true;
}

static bool load_input(Loader *loader, const Input *input, Builder *builder, Progress *progress, Error *error) {
    const Format *format = formats_choose(input, loader->options.format, error);
    if (!format)
        return error_in_file(error, input->name);
    builder_begin_source(builder, input->name, format->name);
    if (input->note)
        builder_note(builder, "%s", input->note);
    Load load = {input, &loader->options, loader->binaries, builder, progress};
    bool loaded = format->load(&load, error);
    input_release(input, 0, input->size);
    if (!input_intact(input, error) || !builder_check(builder, error) || !loaded)
        return error_in_file(error, input->name);
    if (builder_recording(builder)->events.count == 0) {
        error_set(error, "record again", "the file holds no samples");
        return error_in_file(error, input->name);
    }
    return true;
}

static EventId event_like(const Recording *recording, EventId after, EventId first_after) {
    for (EventId id = 0; id < first_after; id++)
        if (recording->events.items[id].name == recording->events.items[after].name &&
            recording->events.items[id].count)
            return id;
    return recording_busiest_event_in(recording, 0, first_after);
}

// The second profile's main event is compared with the first's event of the same name, or else with its main one.
static bool pair_sides(Builder *builder, EventId first_after, Error *error) {
    const Recording *recording = builder_recording(builder);
    if (recording->before != NO_ID || first_after == recording->events.count)
        return error_set(error, "give two profiles, or one collapsed file with two counts on each line",
                         "these files do not make two sides of a diff");
    EventId after = recording_busiest_event_in(recording, first_after, (EventId)recording->events.count);
    builder_set_diff(builder, event_like(recording, after, first_after), after);
    return true;
}

static bool load_inputs(Loader *loader, Builder *builder, Progress *progress, Error *error) {
    bool two_sides = loader->options.diff && loader->inputs.count == 2;
    EventId first_after = 0;
    for (size_t i = 0; i < loader->inputs.count; i++) {
        if (two_sides && i == 1) {
            first_after = (EventId)builder_recording(builder)->events.count;
            builder_separate_events(builder);
        }
        if (!load_input(loader, loader->inputs.items[i], builder, progress, error))
            return false;
    }
    if (two_sides)
        return pair_sides(builder, first_after, error);
    if (loader->options.diff && builder_recording(builder)->before == NO_ID) {
        error_set(error, "name a second profile to compare it with", "it has one count for each stack, not two");
        return error_in_file(error, loader->inputs.items[0]->name);
    }
    return true;
}

static Profile *name_recording(Loader *loader, Recording *recording, Detail detail, Progress *progress) {
    Symbols *symbols = resolve_symbols(recording, loader->binaries, detail, progress);
    return symbols ? profile_new(recording, symbols) : NULL;
}

// It is no error, as the explorer can look again once the place is there.
static void note_absent(Builder *builder, const char *option, const char *path) {
    if (path && access(path, F_OK) != 0)
        builder_note(builder, "%s %s is of no use: %s.", option, path, strerror(errno));
}

static void note_absent_paths(Builder *builder, const SearchPaths *paths) {
    for (size_t i = 0; i < paths->debug.count; i++)
        note_absent(builder, "--debug-dir", paths->debug.items[i]);
    note_absent(builder, "--sysroot", paths->sysroot);
    note_absent(builder, "--kallsyms", paths->kallsyms);
}

Recording *loader_read_recording(Loader *loader, Progress *progress, Error *error) {
    if (!open_inputs(loader, progress, error))
        return NULL;
    if (loader->binaries)
        binaries_free(loader->binaries);
    loader->binaries = binaries_new(&loader->options.paths);
    StrBuf trouble = {0};
    binaries_unpack_archives(loader->binaries, progress, &trouble);
    Builder *builder = builder_new();
    if (trouble.len)
        builder_note(builder, "%s", strbuf_text(&trouble));
    strbuf_free(&trouble);
    if (!load_inputs(loader, builder, progress, error)) {
        builder_abandon(builder);
        return NULL;
    }
    note_absent_paths(builder, &loader->options.paths);
    return builder_finish(builder, error);
}

Profile *loader_read(Loader *loader, Detail detail, Progress *progress, Error *error) {
    Recording *recording = loader_read_recording(loader, progress, error);
    if (!recording)
        return NULL;
    Profile *profile = name_recording(loader, recording, detail, progress);
    recording_release(recording);
    if (!profile)
        error_set_cancelled(error);
    return profile;
}

Profile *loader_refine(Loader *loader, const Profile *profile, Detail detail, Progress *progress) {
    return name_recording(loader, profile->recording, detail, progress);
}

void loader_free(Loader *loader) {
    if (!loader)
        return;
    while (loader->inputs.count)
        input_close(vec_pop(&loader->inputs));
    vec_free(&loader->inputs);
    if (loader->binaries)
        binaries_free(loader->binaries);
    load_options_free(&loader->options);
    free(loader);
}
