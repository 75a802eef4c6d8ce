#include "core/base/fatal.h"
#include "core/report/json.h"
#include "loaders/formats/rustc/record.h"

#include <errno.h>
#include <unistd.h>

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
