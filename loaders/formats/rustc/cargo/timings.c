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
    name->kind = is_test ? KIND_TEST : name->kind == KIND_UNKNOWN ? KIND_LIB : name->kind;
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

static bool read_row(RustBuild *build, const json_t *row, TimedUnit *unit) {
    *unit = (TimedUnit){.name.package = build_string(build, field_text(row, "name"))};
    unit->name.version = build_string(build, field_text(row, "version"));
    if (!unit->name.package || !field_seconds(row, "start", &unit->start) ||
        !field_seconds(row, "duration", &unit->duration))
        return false;
    describe_target(build, field_text(row, "target"), &unit->name);
    if (str_is(field_text(row, "mode"), "run-custom-build"))
        unit->name.kind = KIND_BUILD_SCRIPT_RUN;
    unit->frontend = MIN(frontend_of(row), unit->duration);
    return true;
}

bool timings_read(TimedUnitVec *units, RustBuild *build, const Input *input, Error *error) {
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
    for (size_t i = 0; i < listed; i++) {
        TimedUnit unit;
        if (read_row(build, json_array_get(rows, i), &unit))
            vec_push(units, unit);
    }
    json_decref(rows);
    if (!units->count)
        return error_set(error, "run `cargo clean`, then `cargo build --timings`", "the page lists no compiled unit");
    if (units->count < listed)
        build_note(build, "Skipped %zu of the page's %zu units for want of a name or a time.", listed - units->count,
                   listed);
    return true;
}

static void add_phase(RustBuild *build, CompileUnit *unit, const char *name, int64_t from, int64_t to) {
    Pass pass = build_pass(build, str_from(name));
    pass.start = unit->start + from;
    pass.duration = to - from;
    vec_push(&unit->passes, pass);
}

bool timings_load(RustBuild *build, const Input *input, Error *error) {
    TimedUnitVec units = {0};
    bool read = timings_read(&units, build, input, error);
    for (const TimedUnit *timed = units.items; read && timed < units.items + units.count; timed++) {
        CompileUnit *unit = build_add_unit(build);
        *unit = (CompileUnit){
            .name = timed->name, .start = timed->start, .total = timed->duration, .exact = true, .finished = true};
        if (timed->frontend) {
            add_phase(build, unit, "frontend", 0, timed->frontend);
            add_phase(build, unit, "backend", timed->frontend, timed->duration);
        } else {
            bool is_run = timed->name.kind == KIND_BUILD_SCRIPT_RUN;
            add_phase(build, unit, is_run ? "run_build_script" : "compile_and_link", 0, timed->duration);
        }
    }
    vec_free(&units);
    return read;
}
