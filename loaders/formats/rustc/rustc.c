#include "loaders/formats/rustc/rustc.h"

#include "loaders/formats/rustc/cargo/record.h"
#include "loaders/formats/rustc/cargo/target_dir.h"
#include "loaders/formats/rustc/cargo/timings.h"
#include "loaders/formats/rustc/log/attribute.h"
#include "loaders/formats/rustc/log/log.h"
#include "loaders/formats/rustc/self_profile/self_profile.h"
#include "loaders/formats/rustc/units/findings.h"
#include "loaders/formats/rustc/units/tree.h"
#include "loaders/input/lines.h"

#define RUNS_IN_NOTE 5

static void note_runs(RustBuild *build) {
    StrBuf list = {0};
    for (uint32_t run = 0; run < build->runs.count; run++) {
        char *name = build_run_name(run);
        const char *description = build_text(build, build->runs.items[run]);
        build_fact(build, "Build", "%s: %s", name, description);
        if (run && run <= RUNS_IN_NOTE)
            strbuf_printf(&list, " --event %s has %s.", name, description);
        free(name);
    }
    if (list.len)
        build_note(build, "The directory holds %zu builds, and the newest comes first: %s.%s", build->runs.count,
                   build_text(build, build->runs.items[0]), strbuf_text(&list));
    strbuf_free(&list);
}

static bool load_target_dir(RustBuild *build, const Input *input, Progress *progress, Error *error) {
    if (!input->is_directory)
        return error_set(error, "name cargo's target directory", "this is not a directory");
    TargetDir target = {0};
    bool read = target_dir_read(&target, build, input->path, progress, error);
    if (read)
        target_dir_take_all(&target, build);
    if (build->units.count && !target.times_hold)
        build_note(build, "File times were lost, as by copying, so there is no timeline, and builds with the same "
                          "settings cannot be told apart.");
    target_dir_free(&target);
    if (read && !build->units.count)
        return error_set(error, "record a build with `perfwalk cargo build`",
                         "no build here was made with RUSTFLAGS=-Ztime-passes");
    nest_passes(build);
    note_runs(build);
    return read;
}

static void note_doubts(RustBuild *build) {
    size_t inferred = 0, unfinished = 0, replayed = 0, count = build->units.count;
    for (size_t i = 0; i < count; i++) {
        if (!build->units.items[i].exact)
            inferred++;
        if (!build->units.items[i].finished)
            unfinished++;
        replayed += build->units.items[i].replayed;
    }
    if (inferred && inferred < count)
        build_note(build,
                   "The target directory lacks %zu of %zu units, whose names and grouping are inferred: a later build "
                   "replaced them, or the log is cut short.",
                   inferred, count);
    else if (inferred)
        build_note(build,
                   "Time lines name no crate, so the names and grouping of units are inferred. For exact "
                   "ones, add --target-dir with the build's target directory, or record with `perfwalk cargo build`.");
    if (unfinished)
        build_note(build, "Unfinished units, which printed no total and took longer than shown: %zu of %zu.",
                   unfinished, count);
    if (replayed)
        build_note(
            build,
            "Replayed units, whose times cargo repeated from an earlier build: at least %zu of %zu. Run `cargo clean` "
            "first to measure them afresh.",
            replayed, count);
}

static void note_unused_options(RustBuild *build, const LoadOptions *options) {
    // Another of the files may be a log.
    if (options->files.count > 1)
        return;
    if (options->target_dir)
        build_note(build, "--target-dir is for a log, and was not used.");
    if (options->timings)
        build_note(build, "--timings is for a log, and was not used.");
}

bool rustc_read(RustBuild *build, const Format *format, const Input *input, const LoadOptions *options,
                Progress *progress, Error *error) {
    bool read;
    if (format == &self_profile_format)
        read = self_profile_load(build, input, (CompilerFiles){0}, progress, error);
    else if (format == &cargo_target_format || input->is_directory)
        read = load_target_dir(build, input, progress, error);
    else if (format == &cargo_timings_format)
        read = timings_load(build, input, error);
    else if (format == &cargo_record_format)
        read = record_load(build, input, progress, error);
    else
        read = attribute_log(build, input, options->target_dir, options->timings, progress, error);
    if (input->is_directory || format == &cargo_timings_format || format == &cargo_record_format ||
        format == &self_profile_format)
        note_unused_options(build, options);
    if (read) {
        note_doubts(build);
        findings_note_busy_machine(build);
    }
    return read;
}

static bool load_as(const Format *format, const Load *load, Error *error) {
    RustBuild build = {0};
    bool loaded = rustc_read(&build, format, load->input, load->options, load->progress, error) &&
                  (tree_add_build(load->builder, &build, load->progress) || error_set_cancelled(error));
    build_free(&build);
    return loaded;
}

static bool load_log(const Load *load, Error *error) {
    return load_as(&time_passes_format, load, error);
}

static bool load_target(const Load *load, Error *error) {
    return load_as(&cargo_target_format, load, error);
}

static bool load_timings(const Load *load, Error *error) {
    return load_as(&cargo_timings_format, load, error);
}

static bool load_record(const Load *load, Error *error) {
    return load_as(&cargo_record_format, load, error);
}

static bool load_self_profile(const Load *load, Error *error) {
    return load_as(&self_profile_format, load, error);
}

// Much may come before the first time line, as in a CI log, so cargo's own lines count too.
static Sniff sniff_log(const Input *input) {
    Lines lines = lines_open_head(input);
    StrBuf scratch = {0};
    bool found = false;
    for (Str line; !found && lines_next(&lines, &line);) {
        TimeLine parsed;
        if (!str_contains(line, "time:") && !str_contains(line, " v"))
            continue;
        line = time_line_clean(line, &scratch);
        found = time_line_parse(line, &parsed) == TIME_LINE_READ || log_line_announces(line);
    }
    strbuf_free(&scratch);
    lines_free(&lines);
    return found ? SNIFF_LIKELY : SNIFF_NO;
}

static Sniff sniff_target(const Input *input) {
    return input->is_directory && target_dir_recognise(input->path) ? SNIFF_SURE : SNIFF_NO;
}

static Sniff sniff_timings(const Input *input) {
    return timings_recognise(input_head(input)) ? SNIFF_SURE : SNIFF_NO;
}

static Sniff sniff_record(const Input *input) {
    return record_recognise(input_head(input)) ? SNIFF_SURE : SNIFF_NO;
}

static Sniff sniff_self_profile(const Input *input) {
    return self_profile_recognise(input) ? SNIFF_SURE : SNIFF_NO;
}

const Format self_profile_format = {.name = "self-profile",
                                    .summary = "a file or folder from rustc -Zself-profile",
                                    .sniff = sniff_self_profile,
                                    .load = load_self_profile};
const Format time_passes_format = {
    .name = "time-passes", .summary = "a log of rustc -Ztime-passes", .sniff = sniff_log, .load = load_log};
const Format cargo_target_format = {.name = "cargo-target",
                                    .summary = "the target directory of such a build",
                                    .sniff = sniff_target,
                                    .load = load_target};
const Format cargo_timings_format = {
    .name = "cargo-timings", .summary = "the page of cargo --timings", .sniff = sniff_timings, .load = load_timings};
const Format cargo_record_format = {.name = "cargo-record",
                                    .summary = "a build recorded by perfwalk cargo",
                                    .sniff = sniff_record,
                                    .load = load_record};
