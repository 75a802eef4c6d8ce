#include "loaders/formats/pprof/snapshot_read.h"

typedef struct {
    Snapshot *snapshot;
    const PprofFile *file;
    Builder *builder;
    JsonScan record;
    size_t events;
    EventId before, after;
} Reader;

static Str spelling(const Reader *reader, const char *key) {
    JsonScan value = scan_find(reader->record, key);
    return scan_value(&value);
}

// For a string that needs no escapes.
static Str word(const Reader *reader, const char *key) {
    Str quoted = spelling(reader, key);
    return str_slice(quoted, 1, quoted.len - 1);
}

static uint64_t number(const Reader *reader, const char *key) {
    uint64_t value;
    return str_to_u64(spelling(reader, key), 10, &value) ? value : 0;
}

static bool is_true(const Reader *reader, const char *key) {
    return str_is(spelling(reader, key), "true");
}

static StrId string(const Reader *reader, const char *key) {
    return marks_read_string(reader->record, key, reader->builder);
}

static const char *text(const Reader *reader, const char *key) {
    return marks_read_text(reader->record, key, reader->builder).ptr;
}

// The index of a member's word among `words`, or 0.
static unsigned choice(const Reader *reader, const char *key, const char *const *words, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        if (str_is(word(reader, key), words[i]))
            return i;
    return 0;
}

static void read_source(Reader *reader) {
    static const char *const platforms[] = SNAPSHOT_PLATFORMS;
    Source *source = builder_source(reader->builder);
    source->platform = choice(reader, "platform", platforms, COUNT_OF(platforms));
    source->host = string(reader, "host");
    source->kernel_release = string(reader, "kernel_release");
    source->architecture = string(reader, "architecture");
    source->recorded_at = (int64_t)MIN(number(reader, "recorded_at"), (uint64_t)INT64_MAX);
    source->lost_records = number(reader, "lost_records");
    source->elapsed = number(reader, "elapsed");
    source->cpu_time = number(reader, "cpu_time");
    uint64_t repeats = number(reader, "repeats");
    source->repeats = (uint32_t)MIN(repeats, UINT32_MAX);
    source->launched = is_true(reader, "launched");
}

static void read_event(Reader *reader) {
    if (reader->events == reader->file->sample_types.count)
        return;
    uint32_t flags = marks_read(reader->record, MARKS_EVENT) | (is_true(reader, "shown") ? EVENT_PREFERRED : 0);
    Str name = str_from(text(reader, "name"));
    Measure measure = marks_read_measure(reader->record, name);
    EventId event = builder_event_measuring(reader->builder, measure, name, marks_read_unit(reader->record), flags);
    builder_event_row(reader->builder, event)->lost_samples += number(reader, "lost_samples");
    reader->snapshot->events[reader->events++] = event;
    if (flags & EVENT_PREFERRED)
        reader->after = event;
    if (is_true(reader, "baseline"))
        reader->before = event;
}

static uint32_t mapping_row(const Reader *reader) {
    return idmap_get(&reader->file->mappings.by_id, number(reader, "mapping"));
}

static void read_module(Reader *reader) {
    static const char *const kinds[] = SNAPSHOT_MODULE_KINDS;
    uint32_t row = mapping_row(reader);
    if (row == NO_ID)
        return;
    Module module = {.kind = choice(reader, "kind", kinds, COUNT_OF(kinds)),
                     .flags = marks_read(reader->record, MARKS_MODULE),
                     .pdb.age = (uint32_t)number(reader, "pdb_age"),
                     .pid = (uint32_t)number(reader, "pid"),
                     .base = number(reader, "base"),
                     .inode = number(reader, "inode"),
                     .inode_generation = number(reader, "inode_generation"),
                     .image_size = (uint32_t)number(reader, "image_size"),
                     .link_time = (uint32_t)number(reader, "link_time")};
    module.path = string(reader, "path");
    module.name = string(reader, "name");
    module.pdb.name = string(reader, "pdb_name");
    module.base_symbol = string(reader, "base_symbol");
    BuildId bytes = {0};
    if (build_id_from_hex(word(reader, "build_id"), &bytes))
        module.build_id = bytes;
    if (build_id_from_hex(word(reader, "pdb_guid"), &bytes) && bytes.length == sizeof module.pdb.guid)
        memcpy(module.pdb.guid, bytes.bytes, bytes.length);
    reader->snapshot->modules[row] = builder_module(reader->builder, &module);
}

static void read_frames(Reader *reader) {
    FrameMarks marks = marks_read_frame(reader->record, reader->builder);
    JsonScan ids = scan_find(reader->record, "locations");
    if (!scan_enter(&ids, '['))
        return;
    while (scan_element(&ids)) {
        uint32_t row = idmap_get(&reader->file->locations.by_id, scan_index(&ids));
        if (row != NO_ID)
            reader->snapshot->marks[row] = marks;
    }
}

static void read_function(Reader *reader) {
    uint32_t row = idmap_get(&reader->file->functions.by_id, number(reader, "id"));
    if (row != NO_ID)
        reader->snapshot->functions[row] =
            (FunctionMarks){string(reader, "defined_in"), (uint8_t)marks_read(reader->record, MARKS_FUNCTION)};
}

static void read_diagnosis(Reader *reader) {
    uint32_t row = mapping_row(reader);
    Diagnosis diagnosis = {.cause = marks_read_cause(reader->record),
                           .module = row == NO_ID ? NO_ID : reader->snapshot->modules[row],
                           .likely = is_true(reader, "likely"),
                           .rerecord = is_true(reader, "rerecord")};
    diagnosis.reason = string(reader, "reason");
    diagnosis.fix = string(reader, "fix");
    diagnosis.evidence = string(reader, "evidence");
    if (diagnosis.cause != CAUSE_NONE && diagnosis.reason)
        builder_diagnosis(reader->builder, &diagnosis);
}

static void read_fact(Reader *reader) {
    const char *label = text(reader, "label");
    builder_fact(reader->builder, label, "%s", text(reader, "value"));
}

static void read_note(Reader *reader) {
    builder_note(reader->builder, "%s", text(reader, "text"));
}

static const struct {
    const char *name;
    void (*read)(Reader *reader);
} RECORDS[] = {
    {"source", read_source},       {"event", read_event}, {"module", read_module}, {"frames", read_frames},
    {"diagnosis", read_diagnosis}, {"fact", read_fact},   {"note", read_note},     {"function", read_function},
};

static bool take_comment(Reader *reader, uint64_t string_index) {
    Str comment = pprof_file_string(reader->file, string_index);
    bool is_ours = str_eat(&comment, SNAPSHOT_PREFIX);
    reader->record = (JsonScan){.text = comment};
    return is_ours;
}

// A string can be a comment many times over; reading it each time would take quadratic time.
static void read_records(Reader *reader) {
    bool *seen = memory_zeroed(reader->file->strings.count, sizeof(bool));
    for (size_t i = 0; i < reader->file->comments.count; i++) {
        uint64_t index = reader->file->comments.items[i];
        if (!take_comment(reader, index) || seen[index])
            continue;
        seen[index] = true;
        Str name = word(reader, "record");
        for (size_t r = 0; r < COUNT_OF(RECORDS); r++)
            if (str_is(name, RECORDS[r].name))
                RECORDS[r].read(reader);
    }
    free(seen);
}

// The comments refer to rows by id, so they hold only as long as the tables are as we wrote them.
static bool is_usable(Reader *reader) {
    const PprofFile *file = reader->file;
    size_t first = 0;
    while (first < file->comments.count && !take_comment(reader, file->comments.items[first]))
        first++;
    if (first == file->comments.count)
        return false;
    const char *flaw = NULL;
    if (number(reader, "version") > SNAPSHOT_VERSION)
        flaw = "was written by a newer perfwalk";
    else if (!str_is(word(reader, "record"), "snapshot") || number(reader, "tables_crc32") != file->tables_crc)
        flaw = "was damaged, or rewritten by another tool";
    else if (vec_last(&file->comments) >= file->strings.count)
        flaw = "is incomplete";
    if (flaw)
        builder_note(reader->builder,
                     "This snapshot %s, so it is read as plain pprof, without its marks, call counts and diagnoses.",
                     flaw);
    return !flaw;
}

bool snapshot_read(Snapshot *snapshot, const PprofFile *file, const Load *load) {
    Reader reader = {snapshot, file, load->builder, .before = NO_ID, .after = NO_ID};
    if (!is_usable(&reader))
        return false;
    snapshot->modules = ids_new(file->mappings.rows.count);
    snapshot->marks = memory_zeroed(file->locations.rows.count, sizeof *snapshot->marks);
    snapshot->functions = memory_zeroed(file->functions.rows.count, sizeof *snapshot->functions);
    snapshot->events = ids_new(file->sample_types.count);
    read_records(&reader);
    if (reader.before != NO_ID && reader.after != NO_ID && load->options->files.count <= 1)
        builder_set_diff(load->builder, reader.before, reader.after);
    return true;
}

void snapshot_free(Snapshot *snapshot) {
    free(snapshot->modules);
    free(snapshot->marks);
    free(snapshot->functions);
    free(snapshot->events);
}
