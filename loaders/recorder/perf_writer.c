#include "loaders/recorder/perf_writer.h"

#include "core/base/fatal.h"
#include "loaders/formats/perf/layout.h"
#include "loaders/system/system_file.h"

#include <errno.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <zstd.h>

enum {
    COMPRESSION_LEVEL = 1,
    SLICE_BYTES = 512 << 10, // The most that one compressed record unpacks to. perf sizes its buffer by this.
    PACKED_BYTES = 60 << 10, // A record's size has 16 bits.
    TEXT_ALIGNMENT = 64
};

#define MAGIC 0x32454c4946524550u // "PERFILE2" on a little-endian host.

typedef struct {
    uint64_t offset, size;
} FileSpan;

typedef struct {
    uint64_t magic, size, attr_entry_size;
    FileSpan attrs, data, unused;
    uint64_t features[4];
} PerfFileHeader;

struct PerfWriter {
    FILE *stream;
    const Events *events;
    ZSTD_CCtx *compressor;
    PerfFileHeader header;
    uint64_t size;
    int failure; // The errno of the first write that failed.
};

static void add_text(StrBuf *out, Str text) {
    size_t padded = (text.len / TEXT_ALIGNMENT + 1) * TEXT_ALIGNMENT;
    synthesize_u32(out, (uint32_t)padded);
    strbuf_add(out, text);
    strbuf_repeat(out, 0, padded - text.len);
}

// No sample holds counters, and an older perf refuses a format that it does not know.
static void add_attr(StrBuf *out, const RecordedEvent *event) {
    struct perf_event_attr attr = event->attr;
    attr.read_format = 0;
    if (attr.type == PERF_TYPE_TRACEPOINT) { // Its raw data was rewritten: see OwnEvent.
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_DUMMY;
    }
    if (events_attr_has_both_stacks(&attr))
        attr.sample_type |= PERF_SAMPLE_RAW;
    synthesize_bytes(out, &attr, PERF_ATTR_SIZE_VER5);
}

static void add_build_id(StrBuf *out, uint16_t mode, BuildId id, const char *path) {
    enum {
        HAS_LENGTH = 1 << 15,
        ID_BYTES = 20
    };
    if (!id.length || id.length > ID_BYTES)
        return;
    uint8_t field[ID_BYTES + 4] = {[ID_BYTES] = id.length};
    memcpy(field, id.bytes, id.length);
    size_t begun = synthesize_begin(out, 0, mode | HAS_LENGTH);
    synthesize_u32(out, UINT32_MAX);
    synthesize_bytes(out, field, sizeof field);
    synthesize_bytes(out, path, strlen(path) + 1);
    synthesize_end(out, begun, NULL);
}

// Files have theirs in the records that map them.
static void add_build_ids(StrBuf *out) {
    add_build_id(out, PERF_RECORD_MISC_KERNEL, synthesize_kernel_id(), "[kernel.kallsyms]");
    add_build_id(out, PERF_RECORD_MISC_USER, synthesize_vdso_id(), "[vdso]");
}

// The first processor's entry is enough, and the kernel is slow to print them all.
static void add_cpu_name(StrBuf *out) {
    FILE *list = fopen("/proc/cpuinfo", "re");
    if (!list)
        return;
    for (char text[256]; fgets(text, sizeof text, list) && *text != '\n';) {
        Str line = str_from(text);
        if (str_is(str_trim(str_cut(&line, ':')), "model name"))
            add_text(out, str_trim(line));
    }
    fclose(list);
}

static void add_command_line(StrBuf *out) {
    enum {
        MOST_WORDS = 200, // With these limits it fits in a record of the pipe form.
        WORD_BYTES = 255
    };
    StrBuf line = {0}, words = {0};
    uint32_t count = 0;
    (void)system_file_read("/proc/self/cmdline", &line);
    for (Str rest = strbuf_str(&line); rest.len && count < MOST_WORDS; count++)
        add_text(&words, str_slice(str_cut(&rest, '\0'), 0, WORD_BYTES));
    synthesize_u32(out, count);
    strbuf_add(out, strbuf_str(&words));
    strbuf_free(&words);
    strbuf_free(&line);
}

static void add_event_names(StrBuf *out, const Events *events) {
    uint32_t count = 0;
    while (events_at(events, count))
        count++;
    synthesize_u32(out, count);
    synthesize_u32(out, PERF_ATTR_SIZE_VER5);
    for (uint32_t i = 0; i < count; i++) {
        add_attr(out, events_at(events, i));
        synthesize_u32(out, 1);
        add_text(out, str_from(events_at(events, i)->name));
        synthesize_u64(out, i + 1);
    }
}

// Adds nothing for a feature that is not written.
static void add_feature(StrBuf *out, unsigned feature, const Events *events) {
    struct utsname host;
    uname(&host);
    switch (feature) {
    case FEATURE_BUILD_ID:
        add_build_ids(out);
        break;
    case FEATURE_HOSTNAME:
        add_text(out, str_from(host.nodename));
        break;
    case FEATURE_KERNEL_RELEASE:
        add_text(out, str_from(host.release));
        break;
    case FEATURE_PERF_VERSION:
        add_text(out, STR("perfwalk " PERFWALK_VERSION));
        break;
    case FEATURE_ARCHITECTURE:
        add_text(out, str_from(host.machine));
        break;
    case FEATURE_CPU_COUNT:
        synthesize_u32(out, (uint32_t)sysconf(_SC_NPROCESSORS_CONF));
        synthesize_u32(out, (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
        break;
    case FEATURE_CPU_NAME:
        add_cpu_name(out);
        break;
    case FEATURE_MEMORY:
        synthesize_u64(out, (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize() >> 10);
        break;
    case FEATURE_COMMAND_LINE:
        add_command_line(out);
        break;
    case FEATURE_EVENT_NAMES:
        add_event_names(out, events);
        break;
    default:
        break;
    }
}

void perf_writer_pipe_header(const Events *events, StrBuf *out) {
    synthesize_u64(out, MAGIC);
    synthesize_u64(out, 2 * sizeof(uint64_t));
    for (size_t i = 0; events_at(events, i); i++) {
        size_t begun = synthesize_begin(out, RECORD_ATTR, 0);
        add_attr(out, events_at(events, i));
        synthesize_u64(out, i + 1);
        synthesize_end(out, begun, NULL);
    }
    for (unsigned feature = 0; feature <= FEATURE_EVENT_NAMES; feature++) {
        size_t begun = synthesize_begin(out, RECORD_FEATURE, 0);
        synthesize_u64(out, feature);
        size_t empty = out->len;
        add_feature(out, feature, events);
        if (out->len == empty)
            strbuf_truncate(out, begun);
        else
            synthesize_end(out, begun, NULL);
    }
}

static void put(PerfWriter *writer, const void *bytes, size_t size) {
    if (size && !writer->failure && fwrite(bytes, 1, size, writer->stream) != size)
        writer->failure = errno;
    writer->size += size;
}

static bool flush(PerfWriter *writer) {
    if (!writer->failure && fflush(writer->stream) != 0)
        writer->failure = errno;
    errno = writer->failure;
    return !writer->failure;
}

// The file is the header, each event's one id, the events, the records, and the features.
PerfWriter *perf_writer_new(FILE *stream, const Events *events) {
    PerfWriter *writer = memory_alloc(1, sizeof *writer);
    *writer = (PerfWriter){stream, events, .compressor = ZSTD_createCCtx()};
    if (!writer->compressor)
        fatal_exit("out of memory");
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    StrBuf ids = {0}, attrs = {0};
    PerfFileHeader *header = &writer->header;
    for (size_t i = 0; events_at(events, i); i++) {
        add_attr(&attrs, events_at(events, i));
        synthesize_bytes(&attrs, &(FileSpan){sizeof *header + ids.len, sizeof(uint64_t)}, sizeof(FileSpan));
        synthesize_u64(&ids, i + 1);
    }
    *header = (PerfFileHeader){MAGIC, sizeof *header, PERF_ATTR_SIZE_VER5 + sizeof(FileSpan),
                               .attrs = {sizeof *header + ids.len, attrs.len},
                               .data = {sizeof *header + ids.len + attrs.len, 0}};
    put(writer, header, sizeof *header);
    put(writer, ids.ptr, ids.len);
    put(writer, attrs.ptr, attrs.len);
    strbuf_free(&ids);
    strbuf_free(&attrs);
    return writer;
}

// All compressed records are pieces of one zstd frame.
static void put_compressed(PerfWriter *writer, Str slice) {
    ZSTD_inBuffer in = {slice.ptr, slice.len, 0};
    for (size_t left = 1; left && !writer->failure;) {
        char packed[PACKED_BYTES];
        ZSTD_outBuffer out = {packed, sizeof packed, 0};
        left = ZSTD_compressStream2(writer->compressor, &out, &in, ZSTD_e_flush);
        if (ZSTD_isError(left))
            writer->failure = ENOMEM;
        struct perf_event_header header = {RECORD_COMPRESSED, 0, (uint16_t)(sizeof header + out.pos)};
        put(writer, &header, sizeof header);
        put(writer, packed, out.pos);
    }
}

bool perf_writer_add(PerfWriter *writer, Str records) {
    for (; records.len; records = str_skip(records, SLICE_BYTES))
        put_compressed(writer, str_slice(records, 0, SLICE_BYTES));
    return flush(writer);
}

uint64_t perf_writer_size(const PerfWriter *writer) {
    return writer->size;
}

static void put_features(PerfWriter *writer, Str jit_files) {
    // Its version, zstd, the level, the ratio, and the size of the reader's buffer.
    static const uint32_t compression[] = {0, 1, COMPRESSION_LEVEL, 0, 2 * SLICE_BYTES};
    VEC(FileSpan) table = {0};
    StrBuf content = {0};
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        size_t start = content.len;
        if (feature == FEATURE_COMPRESSION)
            synthesize_bytes(&content, compression, sizeof compression);
        else if (feature == FEATURE_JIT_FILES)
            strbuf_add(&content, jit_files);
        else
            add_feature(&content, feature, writer->events);
        if (content.len == start)
            continue;
        writer->header.features[feature / 64] |= (uint64_t)1 << feature % 64;
        vec_push(&table, (FileSpan){start, content.len - start});
    }
    for (size_t i = 0; i < table.count; i++)
        table.items[i].offset += writer->size + table.count * sizeof(FileSpan);
    put(writer, table.items, table.count * sizeof(FileSpan));
    put(writer, content.ptr, content.len);
    vec_free(&table);
    strbuf_free(&content);
}

bool perf_writer_finish(PerfWriter *writer, Str jit_files) {
    writer->header.data.size = writer->size - writer->header.data.offset;
    put_features(writer, jit_files);
    if (flush(writer) && fseek(writer->stream, 0, SEEK_SET) != 0)
        writer->failure = errno;
    put(writer, &writer->header, sizeof writer->header);
    bool written = flush(writer);
    ZSTD_freeCCtx(writer->compressor);
    free(writer);
    return written;
}
