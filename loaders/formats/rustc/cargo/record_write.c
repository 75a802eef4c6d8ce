#include "core/base/fatal.h"
#include "core/report/json.h"
#include "loaders/formats/rustc/cargo/record.h"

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

bool record_build(int fd, const char *const *command, int64_t started_at, size_t cores) {
    RecordLine line;
    JsonWriter *writer = line_begin(&line, "build");
    jsonw_text(writer, "format", RECORD_FORMAT);
    jsonw_integer(writer, "format_version", RECORD_VERSION);
    jsonw_begin_array(writer, "command");
    for (; *command; command++)
        jsonw_text(writer, NULL, *command);
    jsonw_end_array(writer);
    jsonw_integer(writer, "started_at", (uint64_t)started_at);
    jsonw_integer(writer, "cores", cores);
    return line_append(&line, fd);
}

static void write_unit(JsonWriter *writer, const RecordedUnit *unit) {
    jsonw_text(writer, "unit", unit->id);
    jsonw_text(writer, "package", unit->package);
    jsonw_text(writer, "version", unit->version);
    jsonw_text(writer, "kind", unit_kind_name(unit->kind));
    jsonw_str(writer, "target", unit->target);
    if (unit->tests_bin)
        jsonw_bool(writer, "tests_bin", true);
}

static void write_texts(JsonWriter *writer, const char *key, const StrPool *texts) {
    jsonw_begin_array(writer, key);
    for (StrId id = 1; id < strpool_size(texts); id++)
        jsonw_str(writer, NULL, strpool_str(texts, id));
    jsonw_end_array(writer);
}

bool record_unit_start(int fd, const RecordedUnit *unit, const RecordedNeeds *needs, int64_t start) {
    RecordLine line;
    JsonWriter *writer = line_begin(&line, "unit_start");
    write_unit(writer, unit);
    jsonw_bool(writer, "member", unit->member);
    jsonw_integer(writer, "start", (uint64_t)start);
    jsonw_text(writer, "output", needs->output);
    write_texts(writer, "needs", &needs->needs);
    write_texts(writer, "needs_metadata", &needs->needs_metadata);
    if (needs->links)
        jsonw_bool(writer, "links", true);
    return line_append(&line, fd);
}

bool record_pass(int fd, const RecordedUnit *unit, const TimeLine *pass, int64_t arrival) {
    RecordLine line;
    JsonWriter *writer = line_begin(&line, "pass");
    write_unit(writer, unit);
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

static void write_items(JsonWriter *writer, const RustBuild *build, const UnitItems *items) {
    jsonw_integer(writer, "profiler", (uint64_t)items->profiler);
    jsonw_begin_array(writer, "items");
    for (const Item *item = items->items.items; item < vec_end(&items->items); item++) {
        jsonw_begin_object(writer, NULL);
        jsonw_text(writer, "name", build_text(build, item->name));
        jsonw_text(writer, "kind", item_kind_name(item->kind));
        if (item->file) {
            jsonw_text(writer, "file", build_text(build, item->file));
            jsonw_integer(writer, "line", item->line);
        }
        if (item->instances)
            jsonw_integer(writer, "instances", item->instances);
        jsonw_end_object(writer);
    }
    jsonw_end_array(writer);
    jsonw_begin_array(writer, "costs");
    for (const ItemCost *cost = items->costs.items; cost < vec_end(&items->costs); cost++) {
        jsonw_begin_array(writer, NULL);
        jsonw_text(writer, NULL, build_text(build, cost->pass));
        jsonw_text(writer, NULL, build_text(build, cost->query));
        jsonw_text(writer, NULL, build_text(build, cost->step));
        if (cost->item == NO_ID)
            jsonw_null(writer, NULL);
        else
            jsonw_integer(writer, NULL, cost->item);
        jsonw_integer(writer, NULL, (uint64_t)cost->time);
        jsonw_end_array(writer);
    }
    jsonw_end_array(writer);
}

bool record_items(int fd, const RecordedUnit *unit, const RustBuild *profiled) {
    RecordLine line;
    JsonWriter *writer = line_begin(&line, "items");
    jsonw_text(writer, "unit", unit->id);
    // Where not even the passes have names, the costs have no place in the tree.
    if (profiled->units.count && profiled->units.items[0].passes.count)
        write_items(writer, profiled, &profiled->units.items[0].items);
    jsonw_begin_array(writer, "notes");
    for (size_t i = 0; i < profiled->notes.count; i++)
        jsonw_text(writer, NULL, build_text(profiled, profiled->notes.items[i]));
    jsonw_end_array(writer);
    return line_append(&line, fd);
}

bool record_unit_end(int fd, const RecordedUnit *unit, RecordedEnd end) {
    RecordLine line;
    JsonWriter *writer = line_begin(&line, "unit_end");
    jsonw_text(writer, "unit", unit->id);
    jsonw_integer(writer, "start", (uint64_t)end.start);
    jsonw_integer(writer, "duration", (uint64_t)(end.end - end.start));
    jsonw_integer(writer, "status", (uint64_t)end.status);
    if (end.metadata != TIME_UNKNOWN)
        jsonw_integer(writer, "metadata", (uint64_t)end.metadata);
    if (end.cpu != TIME_UNKNOWN)
        jsonw_integer(writer, "cpu", (uint64_t)end.cpu);
    return line_append(&line, fd);
}

bool record_build_end(int fd, int64_t duration, int status) {
    RecordLine line;
    JsonWriter *writer = line_begin(&line, "build_end");
    jsonw_integer(writer, "duration", (uint64_t)duration);
    jsonw_integer(writer, "status", (uint64_t)status);
    return line_append(&line, fd);
}
