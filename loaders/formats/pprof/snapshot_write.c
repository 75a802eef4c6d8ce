#include "loaders/formats/pprof/pprof_write.h"

#include "core/base/fatal.h"
#include "loaders/formats/common/marks.h"
#include "loaders/formats/pprof/pprof_schema.h"
#include "loaders/formats/pprof/protobuf.h"

#include <inttypes.h>

typedef struct {
    const SnapshotContent *content;
    const Recording *recording;
    const Symbols *symbols;
    JsonWriter json;
} Writer;

static void begin_record(Writer *writer, const char *name) {
    fputs(SNAPSHOT_PREFIX, writer->json.out);
    jsonw_begin_object(&writer->json, NULL);
    jsonw_text(&writer->json, "record", name);
}

static void end_record(Writer *writer) {
    jsonw_end_object(&writer->json);
}

// A member that is empty, zero or false is left out.
static void put_text(Writer *writer, const char *key, const char *text) {
    if (*text)
        jsonw_text(&writer->json, key, text);
}

static void put_string(Writer *writer, const char *key, StrId string) {
    put_text(writer, key, recording_text(writer->recording, string));
}

static void put_number(Writer *writer, const char *key, uint64_t number) {
    if (number)
        jsonw_integer(&writer->json, key, number);
}

static void put_bool(Writer *writer, const char *key, bool value) {
    if (value)
        jsonw_bool(&writer->json, key, value);
}

static void put_hex(Writer *writer, const char *key, const BuildId *bytes) {
    char hex[BUILD_ID_HEX_SIZE];
    build_id_to_hex(bytes, hex);
    put_text(writer, key, hex);
}

static void write_header(Writer *writer) {
    begin_record(writer, "snapshot");
    put_number(writer, "version", SNAPSHOT_VERSION);
    put_number(writer, "tables_crc32", writer->content->tables_crc);
    put_text(writer, "writer", "perfwalk " PERFWALK_VERSION);
    end_record(writer);
}

// Several inputs become one. It is of a machine only if they all are of the same.
static Source merge_sources(const Recording *recording) {
    Source merged = recording->sources.items[0];
    for (size_t i = 1; i < recording->sources.count; i++) {
        const Source *source = &recording->sources.items[i];
        merged.platform = merged.platform == source->platform ? merged.platform : PLATFORM_UNKNOWN;
        merged.host = merged.host == source->host ? merged.host : 0;
        merged.kernel_release = merged.kernel_release == source->kernel_release ? merged.kernel_release : 0;
        merged.architecture = merged.architecture == source->architecture ? merged.architecture : 0;
        merged.recorded_at = MIN(merged.recorded_at, source->recorded_at);
        merged.launched &= source->launched;
        merged.lost_records += source->lost_records;
    }
    return merged;
}

static void write_source(Writer *writer) {
    static const char *const platforms[] = SNAPSHOT_PLATFORMS;
    Source source = merge_sources(writer->recording);
    begin_record(writer, "source");
    put_text(writer, "platform", platforms[source.platform]);
    put_string(writer, "host", source.host);
    put_string(writer, "kernel_release", source.kernel_release);
    put_string(writer, "architecture", source.architecture);
    put_number(writer, "recorded_at", (uint64_t)MAX(source.recorded_at, 0));
    put_number(writer, "lost_records", source.lost_records);
    const Filter *filter = &writer->content->analysis->query.filter;
    uint64_t until = MIN(recording_elapsed(writer->recording), filter->to);
    put_number(writer, "elapsed", until - MIN(filter->from, until));
    put_number(writer, "cpu_time", filter_is_active(filter) ? 0 : recording_cpu_time(writer->recording));
    put_bool(writer, "launched", source.launched);
    if (source.repeats > 1)
        put_number(writer, "repeats", source.repeats);
    end_record(writer);
}

// The index keeps two events that are alike in all else from being one comment.
static void write_event(Writer *writer, size_t index) {
    const Query *query = &writer->content->analysis->query;
    EventId id = writer->content->events.items[index];
    const Event *event = &writer->recording->events.items[id];
    begin_record(writer, "event");
    put_number(writer, "index", index);
    put_string(writer, "name", event->name);
    put_text(writer, "unit", unit_name(event->unit));
    marks_write_event(&writer->json, event->measure, event->flags & ~(uint32_t)EVENT_PREFERRED);
    put_number(writer, "lost_samples", event->lost_samples);
    put_bool(writer, "shown", id == query->event);
    put_bool(writer, "baseline", id == query->baseline);
    end_record(writer);
}

static void write_pdb_identity(Writer *writer, const PdbIdentity *pdb) {
    static const PdbIdentity none;
    BuildId guid = {.length = sizeof pdb->guid};
    memcpy(guid.bytes, pdb->guid, guid.length);
    if (memcmp(pdb->guid, none.guid, sizeof none.guid) != 0)
        put_hex(writer, "pdb_guid", &guid);
    put_number(writer, "pdb_age", pdb->age);
    put_string(writer, "pdb_name", pdb->name);
}

static void write_module(Writer *writer, const PprofMapping *mapping) {
    static const char *const kinds[] = SNAPSHOT_MODULE_KINDS;
    const Module *module = &writer->recording->modules.items[mapping->module];
    begin_record(writer, "module");
    put_number(writer, "mapping", writer->content->tables->mapping_ids[mapping->module]);
    put_text(writer, "kind", kinds[module->kind]);
    marks_write(&writer->json, MARKS_MODULE, module->flags);
    put_string(writer, "path", module->path);
    put_string(writer, "name", module->name);
    put_hex(writer, "build_id", &mapping->build_id);
    write_pdb_identity(writer, &module->pdb);
    put_number(writer, "pid", module->pid);
    put_string(writer, "base_symbol", module->base_symbol);
    put_number(writer, "base", module->base);
    put_number(writer, "inode", module->inode);
    put_number(writer, "inode_generation", module->inode_generation);
    put_number(writer, "image_size", module->image_size);
    put_number(writer, "link_time", module->link_time);
    end_record(writer);
}

static void write_frames(Writer *writer, const FrameGroup *group) {
    begin_record(writer, "frames");
    marks_write_frame(&writer->json, writer->symbols, group->example.function, group->example.flags);
    jsonw_begin_array(&writer->json, "locations");
    for (size_t i = 0; i < group->locations.count; i++)
        jsonw_integer(&writer->json, NULL, group->locations.items[i]);
    jsonw_end_array(&writer->json);
    end_record(writer);
}

// pprof has a function for each file that holds lines of ours. Most need no record, as that is also where it is
// defined.
static void write_function(Writer *writer, size_t index) {
    Frame frame = writer->content->tables->functions.items[index];
    const Function *function = symbols_function(writer->symbols, frame.function);
    if (!function->has_definition || (!function->traits && frame.file == function->file))
        return;
    begin_record(writer, "function");
    put_number(writer, "id", index + 1);
    put_text(writer, "defined_in", symbols_text(writer->symbols, function->file));
    marks_write(&writer->json, MARKS_FUNCTION, function->traits);
    end_record(writer);
}

static void write_diagnosis(Writer *writer, const Diagnosis *diagnosis) {
    uint32_t mapping = diagnosis->module == NO_ID ? 0 : writer->content->tables->mapping_ids[diagnosis->module];
    if (!diagnosis->reason || (!mapping && diagnosis->module != NO_ID))
        return;
    begin_record(writer, "diagnosis");
    put_text(writer, "cause", cause_id(diagnosis->cause));
    put_number(writer, "mapping", mapping);
    put_bool(writer, "likely", diagnosis->likely);
    put_bool(writer, "rerecord", diagnosis->rerecord);
    put_text(writer, "reason", symbols_text(writer->symbols, diagnosis->reason));
    put_text(writer, "fix", symbols_text(writer->symbols, diagnosis->fix));
    put_text(writer, "evidence", symbols_text(writer->symbols, diagnosis->evidence));
    end_record(writer);
}

static void write_fact(Writer *writer, const Fact *fact) {
    begin_record(writer, "fact");
    put_string(writer, "label", fact->label);
    put_string(writer, "value", fact->value);
    end_record(writer);
}

static void write_note(Writer *writer, const char *text) {
    begin_record(writer, "note");
    put_text(writer, "text", text);
    end_record(writer);
}

static void describe_filter(const Filter *filter, StrBuf *out) {
    if (filter->comm)
        strbuf_printf(out, "; names that match %s", filter->comm);
    if (filter->pid != NO_ID)
        strbuf_printf(out, "; process %" PRIu32, filter->pid);
    if (filter->tid != NO_ID)
        strbuf_printf(out, "; thread %" PRIu32, filter->tid);
    if (filter->threads.count)
        strbuf_add_text(out, "; chosen threads");
    if (filter->from)
        strbuf_printf(out, "; from %g s", (double)filter->from / 1e9);
    if (filter->to != UINT64_MAX)
        strbuf_printf(out, "; until %g s", (double)filter->to / 1e9);
}

// Whoever opens the file must not take a part for the whole.
static void write_selection(Writer *writer) {
    const Query *query = &writer->content->analysis->query;
    StrBuf steps = {0};
    describe_filter(&query->filter, &steps);
    for (size_t i = 0; i < query->transforms.count; i++) {
        strbuf_add_text(&steps, "; ");
        transform_describe(&query->transforms.items[i], &steps);
    }
    for (size_t i = 0; i < writer->content->left_out.count; i++) {
        const Event *event = &writer->recording->events.items[writer->content->left_out.items[i]];
        strbuf_printf(&steps, "; no %s, which the filter cannot apply to",
                      recording_text(writer->recording, event->name));
    }
    if (steps.len) {
        char *note =
            memory_printf("This snapshot is a selection from a profile: %s.", strbuf_text(&steps) + strlen("; "));
        write_note(writer, note);
        free(note);
    }
    strbuf_free(&steps);
}

static void write_records(Writer *writer) {
    const PprofTables *tables = writer->content->tables;
    const Recording *recording = writer->recording;
    write_header(writer);
    write_source(writer);
    for (size_t i = 0; i < writer->content->events.count; i++)
        write_event(writer, i);
    for (size_t i = 0; i < tables->mappings.count; i++)
        write_module(writer, &tables->mappings.items[i]);
    for (size_t i = 0; i < tables->groups.count; i++)
        write_frames(writer, &tables->groups.items[i]);
    for (size_t i = 0; i < tables->functions.count; i++)
        write_function(writer, i);
    for (size_t i = 0; i < writer->symbols->diagnoses.count; i++)
        write_diagnosis(writer, &writer->symbols->diagnoses.items[i]);
    for (size_t i = 0; i < recording->facts.count; i++)
        write_fact(writer, &recording->facts.items[i]);
    for (size_t i = 0; i < recording->notes.count; i++)
        write_note(writer, recording_text(recording, recording->notes.items[i]));
    write_selection(writer);
}

void snapshot_write(const SnapshotContent *content, StrBuf *out) {
    char *text = NULL;
    size_t length = 0;
    Writer writer = {content, analysis_recording(content->analysis), analysis_symbols(content->analysis),
                     .json.out = open_memstream(&text, &length)};
    if (writer.json.out)
        write_records(&writer);
    if (!writer.json.out || fclose(writer.json.out) != 0)
        fatal_exit("out of memory");
    for (Str lines = {text, length}; lines.len;)
        proto_add_number(out, PPROF_COMMENT, strpool_add(&content->tables->strings, str_cut(&lines, '\n')));
    free(text);
}
