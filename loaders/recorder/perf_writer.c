#include "loaders/recorder/perf_writer.h"

#include "core/base/fatal.h"

#include <errno.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zstd.h>

enum {
    COMPRESSION_LEVEL = 1,
    PIECE_BYTES = 62 << 10,        // Fits a record, whose size has 16 bits, even if it does not compress.
    SLICE_BYTES = 2 * PIECE_BYTES, // The most that is written at once.
    UNPACK_BYTES = 1 << 20,        // The buffer that perf is to unpack into.
    RESERVED_BYTES = 64 << 20
};

struct PerfWriter {
    int fd;
    DiskReserve reserve;
    ZSTD_CCtx *compressor; // Or NULL.
    PerfFileHeader header;
    uint64_t size;
    VEC(uint64_t) slice_starts; // The places at which the file can be cut.
    StrBuf packed;
    int failure; // The errno of the write that failed.
};

static uint64_t free_bytes(int fd) {
    struct statvfs disk;
    bool has_limit = fstatvfs(fd, &disk) == 0 && disk.f_blocks;
    return has_limit ? (uint64_t)disk.f_bavail * disk.f_frsize : UINT64_MAX;
}

DiskReserve disk_reserve_new(int fd) {
    return (DiskReserve){fd, MIN(free_bytes(fd) / 2, RESERVED_BYTES)};
}

// Root may write where nothing is free for others, so then only a failed write tells.
bool disk_reserve_allows(const DiskReserve *reserve, uint64_t bytes) {
    return !reserve->bytes || free_bytes(reserve->fd) >= reserve->bytes + bytes;
}

static bool write_at(const PerfWriter *writer, uint64_t offset, Str bytes) {
    while (bytes.len) {
        ssize_t length = TEMP_FAILURE_RETRY(pwrite(writer->fd, bytes.ptr, bytes.len, (off_t)offset));
        if (length < 0)
            return false;
        offset += (uint64_t)length;
        bytes = str_skip(bytes, (size_t)length);
    }
    return true;
}

// Adds all of the bytes, or none.
static bool append(PerfWriter *writer, Str bytes) {
    if (write_at(writer, writer->size, bytes)) {
        writer->size += bytes.len;
        return true;
    }
    writer->failure = errno;
    (void)!ftruncate(writer->fd, (off_t)writer->size);
    return false;
}

PerfWriter *perf_writer_new(int fd, Str head, bool compresses) {
    PerfWriter *writer = memory_alloc(1, sizeof *writer);
    *writer = (PerfWriter){fd, .reserve = disk_reserve_new(fd)};
    if (compresses) {
        writer->compressor = ZSTD_createCCtx();
        if (!writer->compressor)
            fatal_exit("out of memory");
        ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    }
    memcpy(&writer->header, head.ptr, sizeof writer->header);
    (void)append(writer, head);
    return writer;
}

// All compressed records are pieces of one zstd frame. Each ends with a block, as perf takes one that unpacks to
// nothing for damage.
static Str pack(PerfWriter *writer, Str slice) {
    strbuf_truncate(&writer->packed, 0);
    for (; slice.len; slice = str_skip(slice, PIECE_BYTES)) {
        char piece[UINT16_MAX - sizeof(struct perf_event_header)];
        ZSTD_inBuffer in = {slice.ptr, MIN(slice.len, PIECE_BYTES), 0};
        ZSTD_outBuffer out = {piece, sizeof piece, 0};
        if (ZSTD_compressStream2(writer->compressor, &out, &in, ZSTD_e_flush) != 0)
            fatal_exit("out of memory");
        struct perf_event_header header = {RECORD_COMPRESSED, 0, (uint16_t)(sizeof header + out.pos)};
        synthesize_bytes(&writer->packed, &header, sizeof header);
        synthesize_bytes(&writer->packed, piece, out.pos);
    }
    return strbuf_str(&writer->packed);
}

static Str take_slice(Str *records) {
    size_t length = 0;
    while (length < records->len) {
        struct perf_event_header header;
        memcpy(&header, records->ptr + length, sizeof header);
        if (length + header.size > SLICE_BYTES)
            break;
        length += header.size;
    }
    Str slice = str_slice(*records, 0, length);
    *records = str_skip(*records, length);
    return slice;
}

bool perf_writer_add(PerfWriter *writer, Str records) {
    while (records.len && !writer->failure) {
        Str slice = take_slice(&records);
        if (writer->compressor)
            slice = pack(writer, slice);
        uint64_t start = writer->size;
        if (!disk_reserve_allows(&writer->reserve, slice.len))
            writer->failure = ENOSPC;
        else if (append(writer, slice))
            vec_push(&writer->slice_starts, start);
    }
    errno = writer->failure;
    return !writer->failure;
}

uint64_t perf_writer_size(const PerfWriter *writer) {
    return writer->size;
}

static bool append_features(PerfWriter *writer, const PerfFeatures *features) {
    PerfFileHeader header = writer->header;
    header.data.size = writer->size - header.data.offset;
    memset(header.features, 0, sizeof header.features);
    uint64_t offset = writer->size;
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++)
        if (features->content[feature].ptr)
            offset += sizeof(FileSpan);
    StrBuf table = {0}, contents = {0};
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        Str content = features->content[feature];
        if (!content.ptr)
            continue;
        header.features[feature / 64] |= (uint64_t)1 << feature % 64;
        synthesize_bytes(&table, &(FileSpan){offset + contents.len, content.len}, sizeof(FileSpan));
        strbuf_add(&contents, content);
    }
    strbuf_add(&table, strbuf_str(&contents));
    bool appended = append(writer, strbuf_str(&table));
    strbuf_free(&table);
    strbuf_free(&contents);
    return appended && write_at(writer, 0, (Str){(const char *)&header, sizeof header});
}

// Drops the last records, so that the features fit, unless that would be all of them. The features are about as large
// as the head, which repeats them.
static bool make_room(PerfWriter *writer) {
    uint64_t needed = 2 * writer->header.data.offset;
    while (writer->slice_starts.count > 1) {
        uint64_t start = vec_pop(&writer->slice_starts);
        if (writer->size - start < needed)
            continue;
        writer->size = start;
        return ftruncate(writer->fd, (off_t)start) == 0;
    }
    return false;
}

bool perf_writer_finish(PerfWriter *writer, PerfFeatures *features) {
    // Its version, zstd, the level, the ratio, and the size of the reader's buffer.
    static const uint32_t compression[] = {0, 1, COMPRESSION_LEVEL, 0, UNPACK_BYTES};
    if (writer->compressor)
        features->content[FEATURE_COMPRESSION] = (Str){(const char *)compression, sizeof compression};
    bool has_records = writer->slice_starts.count > 0;
    if (has_records && !append_features(writer, features)) {
        features->content[FEATURE_JIT_FILES] = (Str){0};
        if (!append_features(writer, features) && make_room(writer))
            (void)append_features(writer, features);
    }
    int failure = writer->failure;
    ZSTD_freeCCtx(writer->compressor);
    vec_free(&writer->slice_starts);
    strbuf_free(&writer->packed);
    free(writer);
    errno = failure;
    return has_records;
}
