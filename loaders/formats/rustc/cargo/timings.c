#include "loaders/formats/rustc/cargo/timings.h"

#include "loaders/formats/rustc/units/fields.h"

#define TABLE_START "const UNIT_DATA ="
#define REMEDY "use target/cargo-timings/cargo-timing.html, as `cargo build --timings` wrote it"

bool timings_recognise(Str head) {
    return str_contains(head, "<title>Cargo Build Timings") || str_contains(head, TABLE_START);
}

// Cargo has written both `bin "NAME"` and `NAME "bin"`, then perhaps a mode such as "(test)". A library is "" or "lib".
static void describe_target(RustBuild *build, Str description, UnitName *name) {
    if (str_contains(description, "build-script") || str_contains(description, "build script")) {
        name->kind = str_contains(description, "(run)") ? KIND_BUILD_SCRIPT_RUN : KIND_BUILD_SCRIPT;
        return;
    }
    bool is_test = str_contains(description, "test)");
    Str target = str_trim(str_cut(&description, '"')), kind = str_cut(&description, '"');
    name->kind = unit_kind_from_name(kind);
    if (name->kind == KIND_UNKNOWN) {
        name->kind = unit_kind_from_name(target);
        target = kind;
    }
    name->tests_bin = is_test && name->kind == KIND_BIN;
    if (is_test)
        name->kind = KIND_TEST;
    else if (name->kind == KIND_UNKNOWN)
        name->kind = KIND_LIB;
    name->target = build_string(build, target);
}

static int64_t frontend_of(const json_t *row) {
    int64_t time = 0;
    const json_t *section = json_array_get(json_object_get(row, "sections"), 0);
    if (!field_seconds(row, "rmeta_time", &time) &&
        str_is(str_from(json_string_value(json_array_get(section, 0))), "frontend"))
        field_seconds(json_array_get(section, 1), "end", &time);
    return time;
}

// Returns the job, or NO_ID.
static uint32_t read_row(RustBuild *build, const json_t *row) {
    UnitName name = {.package = build_string(build, field_text(row, "name"))};
    name.version = build_string(build, field_text(row, "version"));
    int64_t start, duration;
    if (!name.package || !field_seconds(row, "start", &start) || !field_seconds(row, "duration", &duration))
        return NO_ID;
    describe_target(build, field_text(row, "target"), &name);
    if (str_is(field_text(row, "mode"), "run-custom-build"))
        name.kind = KIND_BUILD_SCRIPT_RUN;
    uint32_t id = build_add_job(build, name, start, start + duration);
    if (frontend_of(row))
        build->jobs.items[id].metadata = start + MIN(frontend_of(row), duration);
    build->elapsed = MAX(build->elapsed, start + duration);
    return id;
}

// A row lists the units that it was the last to hold up, by their `i`.
static void read_unblocked(RustBuild *build, const json_t *row, uint32_t id, const IdMap *jobs) {
    static const char *const KEYS[] = {"unblocked_units", "unblocked_rmeta_units", "unlocked_units",
                                       "unlocked_rmeta_units"};
    for (size_t key = 0; key < COUNT_OF(KEYS); key++) {
        const json_t *list = json_object_get(row, KEYS[key]);
        build->needs_known |= json_is_array(list);
        for (size_t i = 0; i < json_array_size(list); i++) {
            uint32_t waiter = idmap_get(jobs, (uint64_t)json_integer_value(json_array_get(list, i)));
            if (waiter != NO_ID)
                vec_push(&build->jobs.items[waiter].needs, (JobNeed){id, key % 2});
        }
    }
}

static void read_rows(RustBuild *build, const json_t *rows) {
    IdMap jobs = {0};
    uint32_t *ids = ids_new(json_array_size(rows));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *number = json_object_get(json_array_get(rows, i), "i");
        ids[i] = read_row(build, json_array_get(rows, i));
        if (ids[i] != NO_ID && json_is_integer(number))
            idmap_set(&jobs, (uint64_t)json_integer_value(number), ids[i]);
    }
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (ids[i] != NO_ID)
            read_unblocked(build, json_array_get(rows, i), ids[i], &jobs);
    build_link_scripts(build);
    idmap_free(&jobs);
    free(ids);
}

// The summary says "(jobs=4 ncpu=8)".
static unsigned cores_of(Str page) {
    Str rest = str_skip(page, str_find(page, " ncpu="));
    uint64_t cores;
    str_cut(&rest, '=');
    return str_to_u64(str_cut(&rest, ')'), 10, &cores) && cores <= UINT16_MAX ? (unsigned)cores : 0;
}

bool timings_read(RustBuild *build, const Input *input, Error *error) {
    Str page = {(const char *)input->bytes, input->size};
    size_t at = str_find(page, TABLE_START);
    if (at == STR_NOT_FOUND)
        return error_set(error, REMEDY, "this is not a whole timings page: it has no table of units");
    Str table = str_skip(page, at + strlen(TABLE_START));
    json_error_t problem;
    json_t *rows = json_loadb(table.ptr, table.len, JSON_DISABLE_EOF_CHECK, &problem);
    if (!rows)
        return error_set_offset(error, at + strlen(TABLE_START) + (uint64_t)MAX(problem.position, 0), REMEDY,
                                "the table of units is damaged: %s", problem.text);
    size_t listed = json_array_size(rows);
    read_rows(build, rows);
    build->cores = cores_of(page);
    json_decref(rows);
    if (!build->jobs.count)
        return error_set(error, "run `cargo clean`, then `cargo build --timings`", "the page lists no compiled unit");
    if (build->jobs.count < listed)
        build_note(build, "Skipped %zu of the page's %zu units for want of a name or a time.",
                   listed - build->jobs.count, listed);
    return true;
}

void timings_forget(RustBuild *build) {
    for (size_t i = 0; i < build->jobs.count; i++)
        vec_free(&build->jobs.items[i].needs);
    build->jobs.count = 0;
    build->elapsed = build->cores = 0;
}

static void add_phase(RustBuild *build, CompileUnit *unit, const char *name, int64_t from, int64_t to) {
    Pass pass = build_pass(build, str_from(name));
    pass.start = unit->start + from;
    pass.duration = to - from;
    vec_push(&unit->passes, pass);
}

bool timings_load(RustBuild *build, const Input *input, Error *error) {
    if (!timings_read(build, input, error))
        return false;
    for (CargoJob *job = build->jobs.items; job < vec_end(&build->jobs); job++) {
        job->unit = (uint32_t)build->units.count;
        CompileUnit *unit = build_add_unit(build);
        *unit = (CompileUnit){
            .name = job->name, .start = job->start, .total = job->end - job->start, .exact = true, .finished = true};
        if (job->metadata != TIME_UNKNOWN) {
            add_phase(build, unit, "frontend", 0, job->metadata - job->start);
            add_phase(build, unit, "backend", job->metadata - job->start, unit->total);
        } else {
            bool is_run = job->name.kind == KIND_BUILD_SCRIPT_RUN;
            add_phase(build, unit, is_run ? "run_build_script" : "compile_and_link", 0, unit->total);
        }
    }
    return true;
}
