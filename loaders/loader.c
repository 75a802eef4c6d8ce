#include "loaders/loader.h"

#include "core/base/clock.h"
#include "loaders/binaries/binaries.h"
#include "loaders/formats/formats.h"
#include "loaders/formats/perf/reader.h"
#include "loaders/input/remote.h"

#include <errno.h>
#include <unistd.h>

enum {
    SPARE_BINARIES = 4000 // That an endless stream may keep, beyond those of its recording's modules.
};

typedef struct {
    Input *input; // It has a name, and no bytes.
    Load load;
    PerfReader *reader; // NULL if there is no stream.
    Profile *last;      // The newest snapshot, whose names the next extends; or NULL.
    bool has_ended;
} RecordStream;

struct Loader {
    LoadOptions options;
    VEC(Input *) inputs;
    Binaries *binaries;
    RecordStream stream;
    bool pipe_has_begun;
    const Builder *growing; // Of the file that is being read, while the watcher is called.
    LoaderWatcher *watcher; // Or NULL.
    void *watcher_context;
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

bool loader_add_debug_path(Loader *loader, const char *path, Error *error) {
    if (access(path, R_OK) != 0) {
        error_set(error, "check the path", "%s", strerror(errno));
        return error_in_file(error, path);
    }
    path_list_add(&loader->options.paths.debug, path);
    return true;
}

// Trouble with an archive is noted in `builder`, unless that is NULL.
static void renew_binaries(Loader *loader, Builder *builder, Progress *progress) {
    loader->options.paths.detaches = loader_has_stream(loader);
    binaries_free(loader->binaries);
    loader->binaries = loader->stream.load.binaries = binaries_new(&loader->options.paths);
    StrBuf trouble = {0};
    binaries_unpack_archives(loader->binaries, progress, &trouble);
    if (builder && trouble.len)
        builder_note(builder, "%s", strbuf_text(&trouble));
    strbuf_free(&trouble);
}

static void open_stream(Loader *loader, const char *name, bool is_endless) {
    RecordStream *stream = &loader->stream;
    stream->input = input_from_memory(name, "", 0);
    stream->load = (Load){stream->input, &loader->options, .builder = builder_new()};
    stream->reader = perf_reader_new(&stream->load, is_endless);
    renew_binaries(loader, stream->load.builder, NULL);
    builder_begin_source(stream->load.builder, name, "perf");
}

static void close_stream(RecordStream *stream) {
    perf_reader_free(stream->reader);
    profile_release(stream->last);
    if (stream->load.builder)
        builder_abandon(stream->load.builder);
    input_close(stream->input);
    *stream = (RecordStream){0};
}

void loader_open_stream(Loader *loader, const char *name) {
    open_stream(loader, name, true);
}

bool loader_has_stream(const Loader *loader) {
    return loader->stream.reader != NULL;
}

void loader_rescan_stream(Loader *loader) {
    renew_binaries(loader, NULL, NULL);
    perf_reader_renew(loader->stream.reader);
}

bool loader_add_to_stream(Loader *loader, Str bytes, Error *error) {
    RecordStream *stream = &loader->stream;
    if (binaries_count(loader->binaries) > builder_recording(stream->load.builder)->modules.count + SPARE_BINARIES)
        loader_rescan_stream(loader);
    return perf_reader_add(stream->reader, bytes.ptr, bytes.len, error) || error_in_file(error, stream->input->name);
}

void loader_end_stream(Loader *loader) {
    loader->stream.has_ended = true;
    perf_reader_close_stream(loader->stream.reader);
}

Profile *loader_snapshot(Loader *loader, Detail detail, Progress *progress) {
    RecordStream *stream = &loader->stream;
    Recording *recording = stream->reader ? perf_reader_snapshot(stream->reader)
                                          : builder_finish(builder_fork(loader->growing), &(Error){0});
    if (!recording)
        return NULL;
    recording->partial = !stream->has_ended;
    Symbols *symbols = resolve_growth(stream->last, recording, loader->binaries, detail, progress);
    Profile *profile = symbols ? profile_new(recording, symbols) : NULL;
    recording_release(recording);
    if (profile && stream->reader) {
        profile_release(stream->last);
        stream->last = profile_retain(profile);
    }
    return profile;
}

void loader_watch(Loader *loader, LoaderWatcher *watcher, void *context) {
    loader->watcher = watcher;
    loader->watcher_context = context;
}

// An InputTap. A stream that fails is given up quietly, as reading the whole input will give the same error.
static void tap_pipe(void *context, const char *name, Str bytes) {
    Loader *loader = context;
    if (bytes.len && !loader->pipe_has_begun) {
        loader->pipe_has_begun = true;
        if (perf_reader_accepts(bytes))
            open_stream(loader, name, false);
    }
    if (!loader_has_stream(loader))
        return;
    if (perf_reader_add(loader->stream.reader, bytes.ptr, bytes.len, &(Error){0}))
        loader->watcher(loader->watcher_context, bytes.len > 0);
    else
        close_stream(&loader->stream);
}

static bool open_inputs(Loader *loader, Progress *progress, Error *error) {
    const LoadOptions *options = &loader->options;
    bool may_be_perf = !options->format || strcmp(options->format, "perf") == 0;
    bool is_tapped = loader->watcher && options->files.count == 1 && !options->diff && may_be_perf;
    while (loader->inputs.count < options->files.count) {
        const char *path = options->files.items[loader->inputs.count];
        Input *input = remote_open_anywhere(path, is_tapped ? tap_pipe : NULL, loader, progress, error);
        if (!input) {
            close_stream(&loader->stream);
            return false;
        }
        vec_push(&loader->inputs, input);
    }
    return true;
}

// Returns the builder of a pipe that was read as it arrived, or NULL if the pipe's copy must be read as a file.
static Builder *finish_pipe(Loader *loader) {
    RecordStream *stream = &loader->stream;
    if (!stream->reader)
        return NULL;
    const Input *input = loader->inputs.items[0];
    Builder *builder = stream->load.builder;
    stream->load.input = input;
    if (input->note)
        builder_note(builder, "%s", input->note);
    bool is_exact = perf_reader_finish(stream->reader) && builder_recording(builder)->events.count > 0;
    if (is_exact)
        stream->load.builder = NULL;
    if (stream->last)
        loader->watcher = NULL; // The first snapshots of the file would be a step back.
    close_stream(stream);
    return is_exact ? builder : NULL;
}

// A BuilderWatcher.
static void watch_file(void *context, const Builder *builder) {
    Loader *loader = context;
    loader->growing = builder;
    loader->watcher(loader->watcher_context, true);
}

static bool load_input(Loader *loader, const Input *input, Builder *builder, Progress *progress, Error *error) {
    const Format *format = formats_choose(input, loader->options.format, error);
    if (!format)
        return error_in_file(error, input->name);
    builder_begin_source(builder, input->name, format->name);
    if (input->note)
        builder_note(builder, "%s", input->note);
    Load load = {input, &loader->options, loader->binaries, builder, progress};
    if (loader->watcher && format->grows && !loader->options.diff)
        builder_watch(builder, watch_file, loader);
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
    // A fix may leave too short a run for any sample, and then only the derived event has rows.
    if (event_traits(&recording->events.items[after])->is_derived) {
        StrId usual = recording->events.items[recording_busiest_event_in(recording, 0, first_after)].name;
        for (EventId id = first_after; id < recording->events.count; id++)
            if (recording->events.items[id].name == usual)
                after = id;
    }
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
    Builder *builder = finish_pipe(loader);
    if (builder) {
        renew_binaries(loader, NULL, progress); // Files such as JIT maps have changed since the stream first saw them.
    } else {
        builder = builder_new();
        renew_binaries(loader, builder, progress);
        if (!load_inputs(loader, builder, progress, error)) {
            builder_abandon(builder);
            return NULL;
        }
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
    close_stream(&loader->stream);
    binaries_free(loader->binaries);
    load_options_free(&loader->options);
    free(loader);
}
