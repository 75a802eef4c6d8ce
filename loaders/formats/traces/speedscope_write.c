#include "loaders/formats/common/marks.h"
#include "loaders/formats/traces/speedscope.h"

typedef struct {
    uint64_t group; // The thread, and whether the sample lies under a parallel frame. Each group is one profile.
    uint64_t time;
    uint32_t sample;
    NodeId node;
} Row;

typedef struct {
    const Analysis *analysis;
    Progress *progress;
    JsonWriter json;
    VEC(Row) rows;
    IdMap frame_ids; // By function and flags.
    IdVec frames;    // A node that shows each.
    IdVec path;
} Writer;

static int compare_rows(const void *left, const void *right) {
    const Row *a = left, *b = right;
    if (a->group != b->group)
        return COMPARE(a->group, b->group);
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->sample, b->sample);
}

static void select_rows(Writer *writer) {
    const Analysis *analysis = writer->analysis;
    const Event *event = analysis_event(analysis);
    const Shape *shape = analysis->shape;
    bool *parallel = memory_zeroed(shape->count, sizeof(bool));
    for (NodeId node = 1; node < shape->count; node++)
        parallel[node] = parallel[shape->parent[node]] || (shape->flags[node] & FRAME_PARALLEL);
    for (uint32_t i = 0; i < event->count; i++) {
        NodeId node = analysis_sample_node(analysis, i);
        if (node == NO_ID || analysis_sample_weight(analysis, i) <= 0)
            continue;
        ThreadId thread = event->thread && analysis->query.by != BY_NONE ? event->thread[i] : NO_ID;
        vec_push(&writer->rows, (Row){hash_pair(parallel[node], thread), event->time ? event->time[i] : 0, i, node});
    }
    vec_sort(&writer->rows, compare_rows);
    free(parallel);
}

static uint32_t find_frame(Writer *writer, NodeId node) {
    const Shape *shape = writer->analysis->shape;
    uint32_t frame = idmap_intern(&writer->frame_ids, hash_pair(shape->function[node], shape->flags[node]),
                                  (uint32_t)writer->frames.count);
    if (frame == writer->frames.count)
        vec_push(&writer->frames, node);
    return frame;
}

static void write_stack(Writer *writer, NodeId leaf) {
    const Shape *shape = writer->analysis->shape;
    for (NodeId node = leaf; node != 0; node = shape->parent[node]) {
        FunctionKind kind = symbols_function(analysis_symbols(writer->analysis), shape->function[node])->kind;
        if (node == leaf || (kind != FUNCTION_PROCESS && kind != FUNCTION_THREAD))
            vec_push(&writer->path, find_frame(writer, node));
    }
    jsonw_begin_array(&writer->json, NULL);
    while (writer->path.count)
        jsonw_integer(&writer->json, NULL, vec_pop(&writer->path));
    jsonw_end_array(&writer->json);
}

static void write_title(Writer *writer, ThreadId thread, bool parallel) {
    const Symbols *symbols = analysis_symbols(writer->analysis);
    StrBuf title = {0};
    if (thread == NO_ID)
        strbuf_add_text(&title,
                        recording_text(analysis_recording(writer->analysis), analysis_event(writer->analysis)->name));
    else if (symbols->threads[thread].process == symbols->threads[thread].thread)
        strbuf_add_text(&title, symbols_name(symbols, symbols->threads[thread].thread));
    else
        strbuf_printf(&title, "%s: %s", symbols_name(symbols, symbols->threads[thread].process),
                      symbols_name(symbols, symbols->threads[thread].thread));
    if (parallel)
        strbuf_add_text(&title, " (parallel work)");
    jsonw_str(&writer->json, "name", strbuf_str(&title));
    strbuf_free(&title);
}

static void write_profile_extras(Writer *writer, ThreadId thread) {
    const Recording *recording = analysis_recording(writer->analysis);
    const Event *event = analysis_event(writer->analysis);
    JsonWriter *json = &writer->json;
    jsonw_begin_object(json, "perfwalk");
    jsonw_text(json, "event", recording_text(recording, event->name));
    jsonw_text(json, "unit", unit_name(event->unit));
    // The file has no wakers and no spans, so its waits are read back as plain rows.
    Measure measure = event_traits(event)->has_waits ? MEASURE_TRACED_TIME : event->measure;
    marks_write_event(json, measure, event->flags & (EVENT_KNOWS_ROOTS | EVENT_MEASURED));
    if (thread != NO_ID) {
        const Thread *row = &recording->threads.items[thread];
        jsonw_text(json, "process", recording_text(recording, row->process));
        jsonw_text(json, "thread", recording_text(recording, row->name));
        if (row->pid != NO_ID)
            jsonw_integer(json, "pid", row->pid);
        if (row->tid != NO_ID)
            jsonw_integer(json, "tid", row->tid);
    }
    jsonw_end_object(json);
}

// Returns the profile's weight.
static double write_profile(Writer *writer, uint64_t group, size_t from, size_t to) {
    JsonWriter *json = &writer->json;
    Unit unit = analysis_event(writer->analysis)->unit;
    jsonw_begin_object(json, NULL);
    jsonw_text(json, "type", "sampled");
    write_title(writer, (ThreadId)group, group >> 32);
    jsonw_text(json, "unit", unit == UNIT_NANOSECONDS || unit == UNIT_BYTES ? unit_name(unit) : "none");
    write_profile_extras(writer, (ThreadId)group);
    jsonw_begin_array(json, "samples");
    for (size_t i = from; i < to && progress_set(writer->progress, i); i++)
        write_stack(writer, writer->rows.items[i].node);
    jsonw_end_array(json);
    double total = 0;
    jsonw_begin_array(json, "weights");
    for (size_t i = from; i < to; i++) {
        double weight = analysis_sample_weight(writer->analysis, writer->rows.items[i].sample);
        jsonw_number(json, NULL, weight);
        total += weight;
    }
    jsonw_end_array(json);
    jsonw_integer(json, "startValue", 0);
    jsonw_number(json, "endValue", total);
    jsonw_end_object(json);
    return total;
}

static void write_profiles(Writer *writer) {
    size_t count = 0, heaviest = 0;
    double most = 0;
    jsonw_begin_array(&writer->json, "profiles");
    if (!writer->rows.count)
        write_profile(writer, hash_pair(false, NO_ID), 0, 0);
    for (size_t from = 0, to = 0; from < writer->rows.count; from = to, count++) {
        uint64_t group = writer->rows.items[from].group;
        while (to < writer->rows.count && writer->rows.items[to].group == group)
            to++;
        double weight = write_profile(writer, group, from, to);
        if (weight > most) {
            most = weight;
            heaviest = count;
        }
    }
    jsonw_end_array(&writer->json);
    jsonw_integer(&writer->json, "activeProfileIndex", heaviest);
}

static void write_frame(Writer *writer, NodeId node) {
    const Symbols *symbols = analysis_symbols(writer->analysis);
    FunctionId id = writer->analysis->shape->function[node];
    const Function *function = symbols_function(symbols, id);
    JsonWriter *json = &writer->json;
    jsonw_begin_object(json, NULL);
    jsonw_text(json, "name", symbols_name(symbols, id));
    if (function->file)
        jsonw_text(json, "file", symbols_text(symbols, function->file));
    if (function->line)
        jsonw_integer(json, "line", function->line);
    jsonw_begin_object(json, "perfwalk");
    if (function->module)
        jsonw_text(json, "module", symbols_module(symbols, id));
    marks_write_frame(json, symbols, id, writer->analysis->shape->flags[node]);
    jsonw_end_object(json);
    jsonw_end_object(json);
}

static void write_frames(Writer *writer) {
    jsonw_begin_object(&writer->json, "shared");
    jsonw_begin_array(&writer->json, "frames");
    for (size_t i = 0; i < writer->frames.count; i++)
        write_frame(writer, writer->frames.items[i]);
    jsonw_end_array(&writer->json);
    jsonw_end_object(&writer->json);
}

bool speedscope_write(Analysis *analysis, FILE *out, Progress *progress, Error *error) {
    if (analysis->series_count > 1)
        return error_set(error, "export it as pprof or folded, or export each profile by itself",
                         "speedscope's format cannot hold a comparison");
    const Recording *recording = analysis_recording(analysis);
    Writer writer = {.analysis = analysis, .progress = progress, .json = {.out = out}};
    select_rows(&writer);
    progress_begin(progress, "Writing samples", writer.rows.count);
    jsonw_begin_object(&writer.json, NULL);
    jsonw_text(&writer.json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    jsonw_text(&writer.json, "exporter", "perfwalk@" PERFWALK_VERSION);
    jsonw_str(&writer.json, "name", str_basename(strpool_str(&recording->strings, recording->sources.items[0].path)));
    write_profiles(&writer);
    write_frames(&writer);
    jsonw_end_object(&writer.json);
    vec_free(&writer.rows);
    idmap_free(&writer.frame_ids);
    vec_free(&writer.frames);
    vec_free(&writer.path);
    return !progress_cancelled(progress) || error_set_cancelled(error);
}
