#include "core/model/units.h"
#include "loaders/formats/rustc/cargo/record.h"
#include "loaders/formats/rustc/units/fields.h"
#include "loaders/formats/rustc/units/tree.h"
#include "loaders/input/lines.h"

typedef struct {
    RustBuild *build;
    IdMap units;   // By the id in the file. A unit's job has the same index.
    IdMap outputs; // To the job that makes each.
    IdMap linking; // The runs of scripts whose results go to other scripts.
    IdMap fresh;   // Outputs that were needed and not made.
    size_t builds;
    int64_t latest; // The last moment that any record tells of.
    bool ended;
    size_t damaged, first_damaged;
    size_t unknown; // Kinds of record that a later release has added.
} RecordReader;

// The comments of a snapshot have the same keys, but start no line.
bool record_recognise(Str head) {
    head = str_slice(head, 0, 4096);
    bool has_objects = str_starts(str_trim(head), "{") || str_contains(head, "\n{\"record\":");
    return has_objects && str_contains(head, "\"record\":") &&
           (str_contains(head, "\"" RECORD_FORMAT "\"") || str_contains(head, "\"unit\":"));
}

static bool read_build(RecordReader *reader, const json_t *record, size_t line, Error *error) {
    double version = json_number_value(json_object_get(record, "format_version"));
    if (version > RECORD_VERSION)
        return error_set_line(error, line, "use a newer perfwalk",
                              "the record has format version %g, and this perfwalk reads up to %d", version,
                              RECORD_VERSION);
    const json_t *words = json_object_get(record, "command");
    StrBuf command = {0};
    size_t program_length = 0;
    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        strbuf_add_text(&command, i ? " " : "");
        strbuf_add_shell_word(&command, word ? word : "");
        program_length = i ? program_length : command.len + 1;
    }
    if (command.len)
        build_fact(reader->build, "Command", "%s", strbuf_text(&command));
    reader->build->arguments = build_string(reader->build, str_skip(strbuf_str(&command), program_length));
    reader->build->cores = (uint16_t)json_integer_value(json_object_get(record, "cores"));
    reader->builds++;
    strbuf_free(&command);
    // Records of several builds may have been joined, and ids are distinct only within one.
    idmap_free(&reader->units);
    reader->ended = false;
    return true;
}

static CompileUnit *unit_of(RecordReader *reader, const json_t *record) {
    RustBuild *build = reader->build;
    uint32_t id =
        idmap_intern(&reader->units, build_string(build, field_text(record, "unit")), (uint32_t)build->units.count);
    if (id == build->units.count) {
        CompileUnit *unit = build_add_unit(build);
        unit->exact = true;
        unit->name.package = build_string(build, field_text(record, "package"));
        unit->name.version = build_string(build, field_text(record, "version"));
        unit->name.target = build_string(build, field_text(record, "target"));
        unit->name.kind = unit_kind_from_name(field_text(record, "kind"));
        unit->name.tests_bin = json_is_true(json_object_get(record, "tests_bin"));
        unit->member = json_is_true(json_object_get(record, "member"));
        build_add_job(build, unit->name, TIME_UNKNOWN, TIME_UNKNOWN);
        vec_last(&build->jobs).unit = id;
        vec_last(&build->jobs).member = unit->member;
    }
    return &build->units.items[id];
}

// NO_ID if no record before this one has described the unit.
static uint32_t known_unit(RecordReader *reader, const json_t *record) {
    return idmap_get(&reader->units, build_string(reader->build, field_text(record, "unit")));
}

static Str text_at(const json_t *array, size_t index) {
    return str_from(json_string_value(json_array_get(array, index)));
}

static void read_needs(RecordReader *reader, const json_t *outputs, CargoJob *job, bool metadata_only) {
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        StrId output = build_string(reader->build, text_at(outputs, i));
        uint32_t maker = idmap_get(&reader->outputs, output);
        if (maker != NO_ID)
            vec_push(&job->needs, (JobNeed){maker, metadata_only});
        else
            idmap_set(&reader->fresh, output, 0);
    }
}

static bool read_unit_start(RecordReader *reader, const json_t *record) {
    RustBuild *build = reader->build;
    int64_t start;
    if (!field_text(record, "unit").len || !field_nanoseconds(record, "start", &start))
        return false;
    const CompileUnit *unit = unit_of(reader, record);
    uint32_t id = (uint32_t)(unit - build->units.items);
    CargoJob *job = &build->jobs.items[id];
    job->start = start;
    read_needs(reader, json_object_get(record, "needs"), job, false);
    read_needs(reader, json_object_get(record, "needs_metadata"), job, true);
    idmap_set(&reader->outputs, build_string(build, field_text(record, "output")), id);
    if (json_is_true(json_object_get(record, "links")))
        idmap_set(&reader->linking, id, 0);
    build->needs_known = build->needs_complete = true;
    reader->latest = MAX(reader->latest, start);
    return true;
}

static bool read_cost(RustBuild *build, const json_t *row, UnitItems *items) {
    const json_t *item = json_array_get(row, 3), *time = json_array_get(row, 4);
    ItemCost cost = {build_string(build, text_at(row, 0)), build_string(build, text_at(row, 1)),
                     build_string(build, text_at(row, 2)), NO_ID, json_integer_value(time)};
    if (!json_is_null(item) && (!json_is_integer(item) || (size_t)json_integer_value(item) >= items->items.count))
        return false;
    if (!json_is_integer(time) || cost.time < 0 || cost.time > TIME_LIMIT)
        return false;
    cost.item = json_is_null(item) ? NO_ID : (uint32_t)json_integer_value(item);
    vec_push(&items->costs, cost);
    return true;
}

// Some releases print no time line for work on other threads, which the costs then stand in for.
static void add_parallel_passes(RustBuild *build, CompileUnit *unit) {
    IdMap present = {0};
    for (size_t i = 0; i < unit->passes.count; i++)
        idmap_set(&present, unit->passes.items[i].name, 0);
    for (size_t i = 0; i < unit->items.costs.count; i++) {
        StrId name = unit->items.costs.items[i].pass;
        Pass pass = build_pass(build, strpool_str(&build->strings, name));
        if (pass.parallel && idmap_get(&present, name) == NO_ID)
            vec_push(&unit->passes, pass);
        idmap_set(&present, name, 0);
    }
    idmap_free(&present);
}

static bool read_items(RecordReader *reader, const json_t *record) {
    RustBuild *build = reader->build;
    uint32_t id = known_unit(reader, record);
    if (id == NO_ID || build->units.items[id].items.recorded)
        return false;
    CompileUnit *unit = &build->units.items[id];
    const json_t *items = json_object_get(record, "items"), *costs = json_object_get(record, "costs"),
                 *notes = json_object_get(record, "notes");
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *row = json_array_get(items, i);
        Str name = field_text(row, "name");
        Item item = {build_string(build, name.len ? name : STR("unnamed")),
                     item_kind_from_name(field_text(row, "kind")), build_string(build, field_text(row, "file")),
                     (uint32_t)json_integer_value(json_object_get(row, "line")),
                     (uint32_t)json_integer_value(json_object_get(row, "instances"))};
        vec_push(&unit->items.items, item);
    }
    bool whole = true;
    for (size_t i = 0; i < json_array_size(costs); i++)
        whole &= read_cost(build, json_array_get(costs, i), &unit->items);
    for (size_t i = 0; i < json_array_size(notes); i++)
        build_note(build, "%s: %.*s", build_text(build, unit->name.package), STR_ARG(text_at(notes, i)));
    add_parallel_passes(build, unit);
    field_nanoseconds(record, "profiler", &unit->items.profiler);
    unit->items.recorded = true;
    return whole;
}

static bool read_pass(RecordReader *reader, const json_t *record, size_t line) {
    Str name = field_text(record, "pass");
    Pass pass = build_pass(reader->build, name);
    if (!name.len || !field_text(record, "unit").len || !field_nanoseconds(record, "start", &pass.start) ||
        !field_nanoseconds(record, "duration", &pass.duration))
        return false;
    pass.rss_start = field_bytes(record, "rss_start");
    pass.rss_end = field_bytes(record, "rss_end");
    pass.rounded = json_is_true(json_object_get(record, "rounded"));
    pass.indent = (uint8_t)json_integer_value(json_object_get(record, "indent"));
    pass.line = (uint32_t)line;
    CompileUnit *unit = unit_of(reader, record);
    unit->start = unit->start == TIME_UNKNOWN ? pass.start : MIN(unit->start, pass.start);
    unit->finished |= pass_has(&pass, PASS_TOTAL);
    vec_push(&unit->passes, pass);
    reader->latest = MAX(reader->latest, pass.start + pass.duration);
    return true;
}

static int status_of(const json_t *record) {
    double status = json_number_value(json_object_get(record, "status"));
    return status >= 0 && status <= 255 ? (int)status : 1;
}

// Clippy prints no total, so the life of its process stands in. It does for a compiler that a signal cut short, too.
static void read_unit_end(RecordReader *reader, const json_t *record) {
    uint32_t id = known_unit(reader, record);
    int64_t start, duration;
    if (id == NO_ID || !field_nanoseconds(record, "start", &start) || !field_nanoseconds(record, "duration", &duration))
        return;
    CompileUnit *unit = &reader->build->units.items[id];
    CargoJob *job = &reader->build->jobs.items[id];
    job->start = start;
    job->end = start + duration;
    reader->latest = MAX(reader->latest, job->end);
    field_nanoseconds(record, "metadata", &job->metadata);
    field_nanoseconds(record, "cpu", &job->cpu);
    unit->failed = status_of(record) != 0;
    if (!unit->finished) {
        unit->start = start;
        unit->total = duration;
        unit->finished = status_of(record) < 128;
    }
    if (status_of(record) > 128)
        build_note(reader->build, "A process of %s was ended by a signal: %s.",
                   build_text(reader->build, unit->name.package), strsignal(status_of(record) - 128));
}

static void read_build_end(RecordReader *reader, const json_t *record) {
    int64_t duration;
    int status = status_of(record);
    if (field_nanoseconds(record, "duration", &duration)) {
        build_fact(reader->build, "Build took", "%s", units_weight((double)duration, UNIT_NANOSECONDS).text);
        reader->build->elapsed = time_add(reader->build->elapsed, duration);
    }
    if (status)
        build_note(reader->build,
                   "The build failed or was interrupted (status %d); this is what was compiled until then.", status);
    reader->ended = true;
}

static bool read_record(RecordReader *reader, Str text, size_t line, Error *error) {
    json_t *record = json_loadb(text.ptr, text.len, 0, NULL);
    Str kind = field_text(record, "record");
    bool whole = kind.len, readable = true;
    if (str_is(kind, "pass"))
        whole = read_pass(reader, record, line);
    else if (str_is(kind, "build"))
        readable = read_build(reader, record, line, error);
    else if (str_is(kind, "unit_start"))
        whole = read_unit_start(reader, record);
    else if (str_is(kind, "items"))
        whole = read_items(reader, record);
    else if (str_is(kind, "unit_end"))
        read_unit_end(reader, record);
    else if (str_is(kind, "build_end"))
        read_build_end(reader, record);
    else
        reader->unknown += whole;
    if (!whole && !reader->damaged++)
        reader->first_damaged = line;
    json_decref(record);
    return readable;
}

// A script's run also waits for the runs of its package's direct dependencies, if those declare `links`.
static void link_runs(const RecordReader *reader) {
    CargoJob *jobs = reader->build->jobs.items;
    uint32_t *runs = ids_new(reader->build->jobs.count);
    for (size_t id = 0; id < reader->build->jobs.count; id++) {
        const CargoJob *job = &jobs[id];
        for (size_t i = 0; i < job->needs.count && job->name.kind != KIND_BUILD_SCRIPT_RUN; i++)
            if (jobs[job->needs.items[i].job].name.kind == KIND_BUILD_SCRIPT_RUN)
                runs[id] = job->needs.items[i].job;
        for (size_t i = 0; i < job->needs.count && runs[id] != NO_ID; i++) {
            uint32_t other = runs[job->needs.items[i].job];
            if (other != runs[id] && idmap_get(&reader->linking, other) != NO_ID &&
                jobs[other].end <= jobs[runs[id]].start)
                vec_push(&jobs[runs[id]].needs, (JobNeed){other, false});
        }
    }
    free(runs);
}

// A process that has no end on record lived until the build was stopped.
static void complete_jobs(const RecordReader *reader) {
    RustBuild *build = reader->build;
    build->elapsed = MAX(build->elapsed, reader->latest);
    for (size_t i = 0; i < build->units.count; i++) {
        CompileUnit *unit = &build->units.items[i];
        CargoJob *job = &build->jobs.items[i];
        bool announced = job->start != TIME_UNKNOWN;
        job->start = announced ? job->start : unit->start;
        unit->start = unit->start == TIME_UNKNOWN ? job->start : unit->start;
        if (job->end == TIME_UNKNOWN && announced && !unit->finished)
            unit->total = MIN(MAX(unit->total, build->elapsed - unit->start), TIME_LIMIT);
        if (job->end == TIME_UNKNOWN)
            job->end = MAX(job->start, unit->start + unit->total);
        unit->total -= MIN(unit->items.profiler, unit->total);
    }
    // The clocks of builds whose records were joined all start at zero.
    build->needs_known &= reader->builds <= 1;
    build_link_scripts(build);
    link_runs(reader);
    if (reader->fresh.count)
        build_note(build,
                   "At least %zu of the units that were needed were up to date, and are not in the record. To time a "
                   "whole build, leave out --target-dir, and any --config that sets build.build-dir.",
                   reader->fresh.count);
}

static bool read_records(RecordReader *reader, const Input *input, Progress *progress, Error *error) {
    RustBuild *build = reader->build;
    Lines lines = lines_open(input, progress);
    bool readable = true;
    for (Str line; readable && lines_next(&lines, &line);)
        readable = !str_trim(line).len || read_record(reader, line, lines.number, error);
    if (!lines_close(&lines, NULL, error) || !readable)
        return false;
    if (!build->units.count && reader->damaged)
        return error_set_line(error, reader->first_damaged, "use the file as `perfwalk cargo` wrote it",
                              "this record is damaged, and no pass could be read");
    if (!build->units.count)
        return error_set(error, "record a build that compiles something", "the record has no compiler passes");
    if (reader->damaged)
        build_note(build, "Skipped %zu damaged record%s, the first at line %zu.", reader->damaged,
                   reader->damaged == 1 ? "" : "s", reader->first_damaged);
    if (reader->unknown)
        build_note(build, "Skipped %zu record%s of a kind that this perfwalk does not know.", reader->unknown,
                   reader->unknown == 1 ? "" : "s");
    if (!reader->ended)
        build_note(build, "The record stops before the end of the build.");
    nest_passes(build);
    complete_jobs(reader);
    return true;
}

bool record_load(RustBuild *build, const Input *input, Progress *progress, Error *error) {
    RecordReader reader = {.build = build};
    bool read = read_records(&reader, input, progress, error);
    idmap_free(&reader.units);
    idmap_free(&reader.outputs);
    idmap_free(&reader.linking);
    idmap_free(&reader.fresh);
    return read;
}
