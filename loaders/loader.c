#include "loaders/loader.h"

#include "core/base/clock.h"
#include "loaders/binaries/binaries.h"
#include "loaders/formats/formats.h"
#include "loaders/formats/perf/reader.h"
#include "loaders/live.h"
#include "loaders/recorder/events.h"

#include <errno.h>
#include <unistd.h>

struct Loader {
    LoadOptions options;
    VEC(Input *) inputs;
    Binaries *binaries;
    LoaderWatcher *watcher; // Or NULL.
    void *watcher_context;
};

#define FIRST_PREVIEW (200 * MILLISECOND)
#define PIPE_PREVIEWS (1000 * MILLISECOND) // Apart.

// What a watcher is shown while an input is read.
typedef struct {
    Loader *loader;
    Progress *progress;
    uint64_t began, due;
    const char *name;
    LiveLoader *stream; // For a pipe of perf records.
    bool has_begun, has_news, has_shown;
} Preview;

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

void loader_watch(Loader *loader, LoaderWatcher *watcher, void *context) {
    loader->watcher = watcher;
    loader->watcher_context = context;
}

// The first goes without debug info, which can take seconds to read.
static void preview_pipe(void *context, Str bytes) {
    Preview *preview = context;
    if (bytes.len && !preview->has_begun && perf_reader_accepts(bytes))
        preview->stream = live_loader_new(&preview->loader->options, preview->name);
    preview->has_begun |= bytes.len > 0;
    preview->has_news |= bytes.len > 0;
    if (preview->stream && !live_loader_add(preview->stream, bytes.ptr, bytes.len, &(Error){0})) {
        live_loader_free(preview->stream);
        preview->stream = NULL;
    }
    uint64_t start = clock_now();
    if (!preview->stream || !preview->has_news || start < preview->due)
        return;
    Profile *partial = live_loader_snapshot(preview->stream, (Detail){preview->has_shown, preview->has_shown}, NULL);
    preview->has_news = partial && !preview->has_shown;
    preview->due = start + (preview->has_shown ? MAX(PIPE_PREVIEWS, 4 * (clock_now() - start)) : FIRST_PREVIEW);
    preview->has_shown |= partial != NULL;
    if (partial)
        preview->loader->watcher(preview->loader->watcher_context, partial);
}

static bool open_inputs(Loader *loader, Progress *progress, Error *error) {
    while (loader->inputs.count < loader->options.files.count) {
        const char *path = loader->options.files.items[loader->inputs.count];
        Preview preview = {loader, .due = clock_now() + FIRST_PREVIEW,
                           .name = strcmp(path, "-") ? path : "standard input"};
        bool is_watched = loader->watcher && loader->options.files.count == 1 && !loader->options.diff;
        Input *input = input_open_tapped(path, is_watched ? preview_pipe : NULL, &preview, progress, error);
        live_loader_free(preview.stream);
        if (preview.has_shown)
            loader->watcher = NULL; // What the file gives at first would be a step back.
        if (!input)
            return false;
        vec_push(&loader->inputs, input);
    }
    return true;
}

// Each costs as much as all that came before it, so they come ever more rarely, and not when the end is near.
static void preview_file(void *context, const Builder *builder) {
    Preview *preview = context;
    uint64_t now = clock_now(), total = atomic_load(&preview->progress->total);
    if (now < preview->due || !total || atomic_load(&preview->progress->done) > total / (preview->has_shown ? 2 : 4))
        return;
    Recording *recording = builder_finish(builder_fork(builder), &(Error){0});
    Symbols *symbols = recording ? resolve_symbols(recording, preview->loader->binaries, (Detail){0}, NULL) : NULL;
    if (symbols)
        preview->loader->watcher(preview->loader->watcher_context, profile_new(recording, symbols));
    recording_release(recording);
    preview->has_shown = true;
    preview->due = clock_now() + 3 * (now - preview->began);
}

static bool load_input(Loader *loader, const Input *input, Builder *builder, Progress *progress, Error *error) {
    const Format *format = formats_choose(input, loader->options.format, error);
    if (!format)
        return error_in_file(error, input->name);
    builder_begin_source(builder, input->name, format->name);
    if (input->note)
        builder_note(builder, "%s", input->note);
    Load load = {input, &loader->options, loader->binaries, builder, progress};
    Preview preview = {loader, progress, clock_now(), .due = clock_now() + FIRST_PREVIEW};
    if (loader->watcher && progress && format->grows && !loader->options.diff)
        builder_watch(builder, preview_file, &preview);
    bool loaded = format->load(&load, error);
    builder_watch(builder, NULL, NULL);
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
    loader->watcher = NULL;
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
