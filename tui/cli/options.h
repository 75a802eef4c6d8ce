// The command line, parsed. One table of options feeds the parser, --help and the completions.
#pragma once

#include "loaders/loader.h"
#include "loaders/recorder/recorder.h"

enum {
    EXIT_DONE = 0,
    EXIT_FAILED = 1, // Unreadable input, or a check that failed.
    EXIT_USAGE = 2
};

typedef struct {
    const struct Command *command;
    LoadOptions load;
    Query query;           // Its event is chosen once the recording is known: see query_name_event.
    const char *event;     // --event, or NULL. This and the texts below point into argv.
    const char *function;  // annotate's FUNCTION.
    const char *output;    // -o, or NULL.
    const char *to;        // export --to.
    const char *libraries; // --libraries, or NULL for the command's own choice.
    const char *show;      // annotate --show: "source", "asm" or "both"; or NULL.
    char **arguments;      // What record and cargo pass on; NULL-terminated.
    RecorderPlan record;   // -p, -a, -F, and the arguments as its command.
    uint64_t duration;     // --duration, in nanoseconds, or 0.
    uint64_t window;       // --window, in nanoseconds; 0 for everything.
    bool with_perf, with_cargo;
    bool items;       // cargo --items.
    size_t limit;     // --limit, or 0.
    double min_named; // --min-named, in percent; negative if not given. Likewise the next two.
    double fail_above;
    double threshold;
    const char *completion; // --completion's shell, or NULL.
    Str said;               // Notes of the recording that the recorder has printed already.
    Str greeting;           // For the explorer to say as it opens.
    PathList symbol_servers;
    bool json, ascii, debuginfod, tag, no_mouse, bottom_up;
    bool takes_two_events; // The command can show --event A,B.
    bool takes_work_event; // Without --event, it shows what the explorer would: see findings_work_event.
    bool help, version, keys;
    bool default_file; // No file was named, so it is ./perf.data, or for a diff the last two recordings.
} Options;

// The way to show libraries: what was asked for, or else `usual`.
static inline LibraryMode options_libraries(const Options *options, LibraryMode usual) {
    if (!options->libraries)
        return usual;
    if (strcmp(options->libraries, "fold") == 0)
        return LIBRARIES_FOLD;
    return strcmp(options->libraries, "hide") == 0 ? LIBRARIES_HIDE : LIBRARIES_SHOW;
}
