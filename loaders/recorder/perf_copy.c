#include "loaders/recorder/perf_copy.h"

#include "loaders/formats/perf/sample.h"
#include "loaders/recorder/perf_writer.h"

#include <errno.h>

enum {
    WORD = sizeof(uint64_t),
    BATCH_BYTES = 1 << 20
};

static Str bytes_of(const PerfRecord *record) {
    return (Str){(const char *)record->body.bytes - RECORD_HEADER_SIZE, RECORD_HEADER_SIZE + record->body.size};
}

// For the records that start with one.
static uint32_t pid_of(const PerfRecord *record) {
    Cursor body = record->body;
    return cursor_u32(&body);
}

// The processes that were our own until they became the command: the one that was launched or, if that repeats the
// command, its children.
typedef struct {
    IdMap row_of_pid;
    VEC(uint64_t) began; // For each, the time of its first exec; UINT64_MAX for the one that repeats.
} Launches;

static void add_launch(Launches *launches, uint32_t pid, uint64_t time) {
    uint32_t row = idmap_intern(&launches->row_of_pid, pid, (uint32_t)launches->began.count);
    if (row == launches->began.count)
        vec_push(&launches->began, time);
    uint64_t *began = vec_at(&launches->began, row);
    *began = MIN(*began, time);
}

static bool is_before_launch(const Launches *launches, uint32_t pid, uint64_t time) {
    uint32_t row = idmap_get(&launches->row_of_pid, pid);
    return row != NO_ID && time < *vec_at(&launches->began, row);
}

// In a fork record, the parent's pid follows the child's.
static void find_runs(const PerfFile *file, pid_t repeater, Launches *launches) {
    add_launch(launches, (uint32_t)repeater, UINT64_MAX);
    Records records = records_open(file, NULL, NULL);
    for (PerfRecord record; records_next(&records, &record); records_release(&records, record.sequence)) {
        Cursor fields = record.body;
        uint32_t pid = cursor_u32(&fields), parent = cursor_u32(&fields);
        if (record.type == RECORD_FORK && parent == (uint32_t)repeater)
            add_launch(launches, pid, UINT64_MAX);
    }
    records_close(&records);
}

static Launches find_launches(const PerfCopy *copy, const PerfFile *file) {
    Launches launches = {0};
    if (!copy->command)
        return launches;
    if (copy->is_repeated)
        find_runs(file, copy->command, &launches);
    Records records = records_open(file, NULL, NULL);
    for (PerfRecord record; records_next(&records, &record); records_release(&records, record.sequence)) {
        if (record.type != RECORD_COMM || !(record.misc & MISC_COMM_EXEC))
            continue;
        uint32_t pid = pid_of(&record);
        if (pid == (uint32_t)copy->command || idmap_get(&launches.row_of_pid, pid) != NO_ID)
            add_launch(&launches, pid, sample_trailer_time(file, &record));
        if (pid == (uint32_t)copy->command)
            break;
    }
    records_close(&records);
    return launches;
}

// A stack copy is its size, its bytes, and how many of them were filled. The rest are left over from older records.
static void add_sample(const PerfRecord *record, const PerfSample *sample, StrBuf *out) {
    const char *start = bytes_of(record).ptr, *end = start + bytes_of(record).len;
    const char *stack = (const char *)sample->stack.bytes;
    uint64_t size = 0;
    if (stack)
        memcpy(&size, stack - WORD, WORD);
    if (!size) {
        strbuf_add(out, bytes_of(record));
        return;
    }
    size_t begun = out->len;
    size_t kept = synthesize_stack_bytes((Str){stack, sample->stack.size}, sample->register_abi == REGISTERS_32_BIT);
    synthesize_bytes(out, start, (size_t)(stack - WORD - start));
    synthesize_u64(out, kept);
    synthesize_bytes(out, stack, kept);
    if (kept)
        synthesize_u64(out, kept);
    const char *rest = stack + size + WORD;
    synthesize_bytes(out, rest, (size_t)(end - rest));
    synthesize_end(out, begun, NULL);
}

static void add_record(const PerfCopy *copy, const PerfFile *file, const PerfRecord *record, const Launches *launches,
                       StrBuf *out) {
    if (record->type == RECORD_SAMPLE) {
        PerfSample sample;
        if (sample_parse(file, record, &sample) && !is_before_launch(launches, sample.pid, sample.time))
            add_sample(record, &sample, out);
        return;
    }
    if (record->type == RECORD_FINISHED_ROUND)
        family_end_round(copy->family, copy->gaps);
    if (record->type <= RECORD_LAST_OF_KERNEL) {
        uint64_t time = sample_trailer_time(file, record);
        bool describes_process =
            record->type == RECORD_MMAP || record->type == RECORD_MMAP2 || record->type == RECORD_COMM;
        if (describes_process && is_before_launch(launches, pid_of(record), time))
            return;
        family_see(copy->family, record, time);
    }
    strbuf_add(out, bytes_of(record));
}

static bool copy_records(const PerfCopy *copy, const PerfFile *file, PerfWriter *writer) {
    Launches launches = find_launches(copy, file);
    Records records = records_open(file, NULL, NULL);
    StrBuf batch = {0};
    bool written = true;
    for (PerfRecord record; written && records_next(&records, &record);) {
        add_record(copy, file, &record, &launches, &batch);
        if (batch.len < BATCH_BYTES)
            continue;
        written = perf_writer_add(writer, strbuf_str(&batch));
        strbuf_truncate(&batch, 0);
        records_release(&records, record.sequence);
    }
    // The last round has no other after it.
    family_end_round(copy->family, copy->gaps);
    family_end_round(copy->family, copy->gaps);
    records_close(&records);
    written = perf_writer_add(writer, strbuf_str(&batch));
    strbuf_free(&batch);
    idmap_free(&launches.row_of_pid);
    vec_free(&launches.began);
    return written;
}

// The command line is ours, as perf's does not name the command.
static bool write_copy(const PerfCopy *copy, const PerfFile *file, const Input *input) {
    Str head = {(const char *)input->bytes, file->streams.items[0].from};
    PerfWriter *writer = perf_writer_new(copy->to, head, copy->compresses);
    bool is_whole = copy_records(copy, file, writer);
    PerfFeatures features = {0};
    for (size_t i = 0; i < FEATURE_COUNT; i++)
        features.content[i] = (Str){(const char *)file->features[i].bytes, file->features[i].size};
    StrBuf command_line = {0}, gaps = {0};
    perf_header_command_line(&command_line);
    features.content[FEATURE_COMMAND_LINE] = strbuf_str(&command_line);
    perf_header_text(&gaps, strbuf_str(copy->gaps));
    if (copy->gaps->len)
        features.content[FEATURE_GAPS] = strbuf_str(&gaps);
    features.content[FEATURE_TOTALS] = copy->totals;
    bool finished = perf_writer_finish(writer, &features);
    strbuf_free(&command_line);
    strbuf_free(&gaps);
    return is_whole && finished;
}

static PerfCopyResult copy_file(const PerfCopy *copy, const PerfFile *file, const Input *input, Error *error) {
    if (file->streams.items[0].from == file->streams.items[0].to) {
        error_set(error, "make room, or record without --perf and --event", "perf wrote no record");
        return PERF_COPY_NOTHING;
    }
    // The index of a hardware trace holds places in the file.
    if (file->features[FEATURE_HARDWARE_TRACE].bytes) {
        error_set(error, NULL, "it has a hardware trace");
        return PERF_COPY_FAILED;
    }
    if (write_copy(copy, file, input))
        return PERF_COPY_MADE;
    error_set(error, NULL, "%s", strerror(errno));
    return PERF_COPY_FAILED;
}

PerfCopyResult perf_copy(const PerfCopy *copy, Error *error) {
    Input *input = input_open_regular(copy->from, error);
    if (!input)
        return PERF_COPY_NOTHING;
    PerfFile file;
    PerfCopyResult result = file_open(&file, input, error) ? copy_file(copy, &file, input, error) : PERF_COPY_NOTHING;
    file_close(&file);
    input_close(input);
    return result;
}
