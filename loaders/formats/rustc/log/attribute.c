#include "loaders/formats/rustc/log/attribute.h"

#include "loaders/formats/rustc/cargo/timings.h"
#include "loaders/formats/rustc/log/log.h"
#include "loaders/formats/rustc/log/matching.h"
#include "loaders/formats/rustc/units/tree.h"

static bool use_target_dir(RustBuild *build, BuildLog *log, const char *path, Progress *progress, Error *error) {
    TargetDir target = {0};
    bool read = target_dir_read(&target, build, path, progress, error);
    if (read && target_match(&target, log, build))
        build_fact(build, "Target directory", "%s", path);
    target_dir_free(&target);
    return read;
}

// Tries NAME.target for NAME.log, then the folder `target`, then the log's own folder.
static void use_nearby_target_dir(RustBuild *build, BuildLog *log, const char *log_path, Progress *progress) {
    Str path = str_from(log_path), name = str_basename(path), folder = str_slice(path, 0, path.len - name.len);
    Str stem = str_slice(name, 0, str_find_last_char(name, '.'));
    char *places[] = {memory_printf("%.*s%.*s.target", STR_ARG(folder), STR_ARG(stem)),
                      memory_printf("%.*starget", STR_ARG(folder)), memory_printf("%.*s.", STR_ARG(folder))};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        Error ignored = {0};
        size_t notes = build->notes.count;
        if (!build->units.count && target_dir_recognise(places[i]))
            use_target_dir(build, log, places[i], progress, &ignored);
        if (!build->units.count)
            build->notes.count = notes;
        free(places[i]);
    }
}

static bool take_exact_units(RustBuild *build, BuildLog *log, const Input *input, const char *target_dir,
                             Progress *progress, Error *error) {
    if (!target_dir && input->path)
        use_nearby_target_dir(build, log, input->path, progress);
    if (target_dir && !use_target_dir(build, log, target_dir, progress, error))
        return false;
    if (target_dir && !build->units.count)
        build_note(build, "%s has none of this log's units: it is of another build, or a later build replaced them.",
                   target_dir);
    return true;
}

static bool use_timings(RustBuild *build, const BuildLog *log, const char *path, Progress *progress, Error *error) {
    Input *input = input_open(path, progress, error);
    if (!input)
        return error_in_file(error, path);
    bool read = timings_read(build, input, error) || error_in_file(error, path);
    if (read && timings_match(build, log)) {
        build_fact(build, "Timings page", "%s", path);
    } else if (read) {
        timings_forget(build);
        build_note(build, "%s was not used: its units do not agree with the log, so it is of another build.", path);
    }
    input_close(input);
    return read;
}

static int compare_first_lines(const void *left, const void *right) {
    return COMPARE(unit_first_line(left), unit_first_line(right));
}

// A replayed unit has no place on this build's timeline, which starts with the first unit that was compiled.
static void restart_clock(RustBuild *build) {
    int64_t origin = TIME_LIMIT;
    for (CompileUnit *unit = build->units.items; unit < vec_end(&build->units); unit++) {
        unit->start = unit->replayed ? TIME_UNKNOWN : unit->start;
        origin = unit->start == TIME_UNKNOWN ? origin : MIN(origin, unit->start);
    }
    for (CompileUnit *unit = build->units.items; unit < vec_end(&build->units); unit++)
        unit->start -= unit->start == TIME_UNKNOWN ? 0 : origin;
}

static bool name_units(RustBuild *build, const BuildLog *log, const char *timings, Progress *progress, Error *error) {
    vec_sort(&build->units, compare_first_lines);
    nest_passes(build);
    log_mark_replays(build, log);
    restart_clock(build);
    if (timings && !use_timings(build, log, timings, progress, error))
        return false;
    guess_names(build, log);
    return true;
}

bool attribute_log(RustBuild *build, const Input *input, const char *target_dir, const char *timings,
                   Progress *progress, Error *error) {
    BuildLog log = {0};
    bool done = log_read(&log, build, input, progress, error) &&
                take_exact_units(build, &log, input, target_dir, progress, error) &&
                (untangle(build, log.passes.items, log.passes.count, log.finishes.count > 0, progress) ||
                 error_set_cancelled(error)) &&
                name_units(build, &log, timings, progress, error);
    log_free(&log);
    return done;
}
