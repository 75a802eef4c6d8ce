#include "loaders/formats/rustc/cargo/record.h"
#include "core/base/fatal.h"
#include "core/report/json.h"
#include "core/report/units.h"
#include "loaders/formats/rustc/units/fields.h"
#include "loaders/formats/rustc/units/nest.h"
#include "loaders/input/lines.h"
#include <errno.h>
#include <unistd.h>

typedef struct {
    RustBuild *build;
    IdMap units; // By the id in the file.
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
    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        strbuf_add_text(&command, i ? " " : "");
        strbuf_add_shell_word(&command, word ? word : "");
    }
    if (command.len)
        build_fact(reader->build, "Command", "%s", strbuf_text(&command));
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
    }
    return &build->units.items[id];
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
    return true;
}

static int status_of(const json_t *record) {
    double status = json_number_value(json_object_get(record, "status"));
    return status >= 0 && status <= 255 ? (int)status : 1;
}

// Clippy prints no total, so the life of its process stands in, unless a signal cut that short.
static void read_unit_end(RecordReader *reader, const json_t *record) {
    uint32_t id = idmap_get(&reader->units, build_string(reader->build, field_text(record, "unit")));
    if (id == NO_ID)
        return;
    CompileUnit *unit = &reader->build->units.items[id];
    unit->failed = status_of(record) != 0;
    if (!unit->finished && status_of(record) < 128)
        unit->finished =
            field_nanoseconds(record, "start", &unit->start) && field_nanoseconds(record, "duration", &unit->total);
}

static void read_build_end(RecordReader *reader, const json_t *record) {
    int64_t duration;
    int status = status_of(record);
    if (field_nanoseconds(record, "duration", &duration))
        build_fact(reader->build, "Build took", "%s", units_weight((double)duration, UNIT_NANOSECONDS).text);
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

bool record_load(RustBuild *build, const Input *input, Progress *progress, Error *error) {
    RecordReader reader = {.build = build};
    Lines lines = lines_open(input, progress);
    bool readable = true;
    for (Str line; readable && lines_next(&lines, &line);)
        readable = !str_trim(line).len || read_record(&reader, line, lines.number, error);
    idmap_free(&reader.units);
    if (!lines_close(&lines, NULL, error) || !readable)
        return false;
    if (!build->units.count && reader.damaged)
        return error_set_line(error, reader.first_damaged, "use the file as `perfwalk cargo` wrote it",
                              "this record is damaged, and no pass could be read");
    if (!build->units.count)
        return error_set(error, "record a build that compiles something", "the record has no compiler passes");
    if (reader.damaged)
        build_note(build, "Skipped %zu damaged record%s, the first at line %zu.", reader.damaged,
                   reader.damaged == 1 ? "" : "s", reader.first_damaged);
    if (reader.unknown)
        build_note(build, "Skipped %zu record%s of a kind that this perfwalk does not know.", reader.unknown,
                   reader.unknown == 1 ? "" : "s");
    if (!reader.ended)
        build_note(build, "The record stops before the end of the build.");
    nest_passes(build);
    return true;
}

typedef struct {
    JsonWriter writer;
    char *text;
    size_t length;
} RecordLine;

static JsonWriter *line_begin(RecordLine *line, const char *kind) {
    *line = (RecordLine){0};
    line->writer.out = open_memstream(&line->text, &line->length);
    if (!line->writer.out)
        fatal_exit("out of memory");
    jsonw_begin_object(&line->writer, NULL);
    jsonw_text(&line->writer, "record", kind);
    return &line->writer;
}

static bool line_append(RecordLine *line, int fd) {
    jsonw_end_object(&line->writer);
    ssize_t written = fclose(line->writer.out) == 0 ? write(fd, line->text, line->length) : -1;
    int reason = written < 0 ? errno : ENOSPC;
    free(line->text);
    errno = reason;
    return written >= 0 && (size_t)written == line->length;
}

static void write_memory(JsonWriter *writer, const char *key, int64_t bytes) {
    if (bytes)
        jsonw_integer(writer, key, (uint64_t)bytes);
    else
        jsonw_null(writer, key);
}

bool record_build(int fd, char *const *command, int64_t started_at) {
    RecordLine line;
    JsonWriter *writer = line_begin(&line, "build");
    jsonw_text(writer, "format", RECORD_FORMAT);
    jsonw_integer(writer, "format_version", RECORD_VERSION);
    jsonw_begin_array(writer, "command");
    for (; *command; command++)
        jsonw_text(writer, NULL, *command);
    jsonw_end_array(writer);
    jsonw_integer(writer, "started_at", (uint64_t)started_at);
    return line_append(&line, fd);
}

bool record_pass(int fd, const RecordedUnit *unit, const TimeLine *pass, int64_t arrival) {
    RecordLine line;
    JsonWriter *writer = line_begin(&line, "pass");
    jsonw_text(writer, "unit", unit->id);
    jsonw_text(writer, "package", unit->package);
    jsonw_text(writer, "version", unit->version);
    jsonw_text(writer, "kind", unit_kind_name(unit->kind));
    jsonw_str(writer, "target", unit->target);
    if (unit->tests_bin)
        jsonw_bool(writer, "tests_bin", true);
    jsonw_str(writer, "pass", pass->name);
    jsonw_integer(writer, "start", (uint64_t)MAX(arrival - pass->duration, 0));
    jsonw_integer(writer, "duration", (uint64_t)pass->duration);
    write_memory(writer, "rss_start", pass->rss_start);
    write_memory(writer, "rss_end", pass->rss_end);
    if (pass->rounded)
        jsonw_bool(writer, "rounded", true);
    if (pass->indent)
        jsonw_integer(writer, "indent", pass->indent);
    return line_append(&line, fd);
}

bool record_unit_end(int fd, const RecordedUnit *unit, int64_t start, int64_t end, int status) {
    RecordLine line;
    JsonWriter *writer = line_begin(&line, "unit_end");
    jsonw_text(writer, "unit", unit->id);
    jsonw_integer(writer, "start", (uint64_t)start);
    jsonw_integer(writer, "duration", (uint64_t)(end - start));
    jsonw_integer(writer, "status", (uint64_t)status);
    return line_append(&line, fd);
}

bool record_build_end(int fd, int64_t duration, int status) {
    RecordLine line;
    JsonWriter *writer = line_begin(&line, "build_end");
    jsonw_integer(writer, "duration", (uint64_t)duration);
    jsonw_integer(writer, "status", (uint64_t)status);
    return line_append(&line, fd);
}
