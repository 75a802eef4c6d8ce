#include "loaders/formats/etw/compound.h"

#include "core/base/utf8.h"
#include "core/base/vec.h"
#include "loaders/formats/etw/xpress.h"
#include "loaders/input/decode.h"

#include <zlib.h>

#define REMEDY "copy the file again"

enum {
    HEADER_SECTOR_SHIFT = 30,
    HEADER_DIRECTORY = 48,
    HEADER_SMALL_TABLE = 60,
    HEADER_MORE_TABLE_SECTORS = 68,
    HEADER_TABLE_SECTORS = 76,
    HEADER_SIZE = 512,

    ENTRY_NAME_BYTES = 64,
    ENTRY_TYPE = 66,
    ENTRY_FIRST_SECTOR = 116,
    ENTRY_SIZE = 128,
    TYPE_STREAM = 2,

    SMALL_SECTOR_SIZE = 64,
    SMALL_STREAM_LIMIT = 4096, // A shorter stream lies in the small sectors, which the root's stream holds.

    BLOCK_HEADER_SIZE = 8,
    CHUNK_HEADER_SIZE = 16,
    LARGEST_CHUNK = 65536
};

// A stream, as the places in the file of its sectors.
typedef struct {
    VEC(uint64_t) offsets;
    size_t sector_size;
    uint64_t size, position; // The size is what is there, which may be less than was stated.
} SectorChain;

struct Compound {
    const Input *input;
    Cursor file;
    size_t sector_size;
    IdVec next_sectors, next_small_sectors;
    SectorChain directory, small_sectors;
    uint64_t unused_bytes; // Of the file. No byte belongs to two streams, unless the file is hostile.
    bool list_damaged;

    StrBuf name;
    SectorChain stream;
    bool is_chunked, damaged;
    uint32_t block_left; // Unpacked bytes.
    uint8_t stored[2 * LARGEST_CHUNK];
};

// Sectors

static Cursor sector_at(const Compound *compound, uint32_t sector) {
    return cursor_at(&compound->file, ((uint64_t)sector + 1) * compound->sector_size, compound->sector_size);
}

static uint32_t header_field(const Compound *compound, size_t offset) {
    Cursor field = cursor_at(&compound->file, offset, 4);
    return cursor_u32(&field);
}

static void add_table_sectors(Compound *compound, Cursor list) {
    size_t sectors_in_file = compound->file.size / compound->sector_size;
    while (cursor_left(&list) >= 4 && compound->next_sectors.count < sectors_in_file) {
        Cursor table = sector_at(compound, cursor_u32(&list));
        for (size_t i = 0; i < compound->sector_size / 4; i++)
            vec_push(&compound->next_sectors, table.failed ? NO_ID : cursor_u32(&table));
    }
}

// The header lists the first sectors of the table of next sectors. Each further list ends with the place of the next.
static void read_sector_table(Compound *compound) {
    add_table_sectors(compound, cursor_at(&compound->file, HEADER_TABLE_SECTORS, HEADER_SIZE - HEADER_TABLE_SECTORS));
    Cursor list = sector_at(compound, header_field(compound, HEADER_MORE_TABLE_SECTORS));
    while (!list.failed && compound->next_sectors.count < compound->file.size / compound->sector_size) {
        add_table_sectors(compound, cursor_split(&list, compound->sector_size - 4));
        list = sector_at(compound, cursor_u32(&list));
    }
}

static SectorChain follow_chain(const Compound *compound, uint32_t sector, uint64_t size, bool is_small) {
    const IdVec *next = is_small ? &compound->next_small_sectors : &compound->next_sectors;
    SectorChain chain = {.sector_size = is_small ? SMALL_SECTOR_SIZE : compound->sector_size};
    size = MIN(size, compound->file.size);
    for (; sector < next->count && chain.size < size; sector = next->items[sector]) {
        uint64_t offset = (is_small ? sector : (uint64_t)sector + 1) * chain.sector_size;
        if (is_small && offset >= compound->small_sectors.size)
            break;
        if (is_small)
            offset =
                compound->small_sectors.offsets.items[offset / compound->sector_size] + offset % compound->sector_size;
        uint64_t length = MIN(chain.sector_size, size - chain.size);
        if (offset + length > compound->file.size)
            break;
        vec_push(&chain.offsets, offset);
        chain.size += length;
    }
    return chain;
}

static size_t read_chain(const Compound *compound, SectorChain *chain, uint8_t *out, size_t wanted) {
    size_t done = 0;
    while (done < wanted && chain->position < chain->size) {
        size_t within = chain->position % chain->sector_size;
        size_t length = MIN(MIN(wanted - done, chain->sector_size - within), chain->size - chain->position);
        memcpy(out + done, compound->file.bytes + chain->offsets.items[chain->position / chain->sector_size] + within,
               length);
        done += length;
        chain->position += length;
    }
    return done;
}

// The directory

typedef struct {
    uint8_t type;
    uint32_t first_sector;
    uint64_t size;
} DirectoryEntry;

static bool read_entry(Compound *compound, DirectoryEntry *entry) {
    uint8_t bytes[ENTRY_SIZE];
    if (read_chain(compound, &compound->directory, bytes, sizeof bytes) != sizeof bytes)
        return false;
    Cursor fields = cursor_make(bytes, sizeof bytes), name = cursor_split(&fields, ENTRY_NAME_BYTES);
    strbuf_truncate(&compound->name, 0);
    for (uint32_t character; cursor_left(&name) >= 2 && (character = decoder_take_utf16(&name));)
        utf8_add(&compound->name, character);
    entry->type = bytes[ENTRY_TYPE];
    cursor_seek(&fields, ENTRY_FIRST_SECTOR);
    entry->first_sector = cursor_u32(&fields);
    // With sectors of 512 bytes, the upper half of the size may hold anything.
    entry->size = compound->sector_size == HEADER_SIZE ? cursor_u32(&fields) : cursor_u64(&fields);
    return true;
}

static bool read_directory(Compound *compound) {
    const uint32_t end_of_chain = 0xfffffffe;
    compound->directory = follow_chain(compound, header_field(compound, HEADER_DIRECTORY), UINT64_MAX, false);
    DirectoryEntry root;
    if (!read_entry(compound, &root))
        return false;
    compound->list_damaged =
        compound->next_sectors.items[vec_last(&compound->directory.offsets) / compound->sector_size - 1] !=
        end_of_chain;
    compound->small_sectors = follow_chain(compound, root.first_sector, root.size, false);
    SectorChain table = follow_chain(compound, header_field(compound, HEADER_SMALL_TABLE), UINT64_MAX, false);
    for (uint8_t bytes[4]; read_chain(compound, &table, bytes, sizeof bytes) == sizeof bytes;) {
        Cursor next = cursor_make(bytes, sizeof bytes);
        vec_push(&compound->next_small_sectors, cursor_u32(&next));
    }
    vec_free(&table.offsets);
    return true;
}

Compound *compound_open(const Input *input, Error *error) {
    Compound *compound = memory_zeroed(1, sizeof *compound);
    compound->input = input;
    compound->file = cursor_make(input->bytes, input->size);
    compound->unused_bytes = input->size;
    uint32_t shift = header_field(compound, HEADER_SECTOR_SHIFT) & 0xffff;
    if (shift == 9 || shift == 12) {
        compound->sector_size = (size_t)1 << shift;
        read_sector_table(compound);
        if (read_directory(compound))
            return compound;
    }
    error_set(error, REMEDY, "the compound file is cut short or damaged: it has no list of its streams");
    compound_close(compound);
    return NULL;
}

const char *compound_next(Compound *compound) {
    for (DirectoryEntry entry; read_entry(compound, &entry);) {
        if (entry.type != TYPE_STREAM || !entry.size)
            continue;
        vec_free(&compound->stream.offsets);
        compound->stream = follow_chain(compound, entry.first_sector, MIN(entry.size, compound->unused_bytes),
                                        entry.size < SMALL_STREAM_LIMIT);
        compound->unused_bytes -= compound->stream.size;
        compound->damaged = compound->stream.size < entry.size;
        return strbuf_text(&compound->name);
    }
    return NULL;
}

bool compound_list_damaged(const Compound *compound) {
    return compound->list_damaged;
}

// Chunks

// A block is its unpacked and its stored size, then chunks. A chunk is the CRC-32 and the size of its unpacked bytes,
// the same of its stored bytes, and those. Returns the unpacked size, or 0 at the end and where it is damaged.
static size_t read_chunk(Compound *compound, uint8_t *out) {
    SectorChain *stream = &compound->stream;
    uint8_t bytes[CHUNK_HEADER_SIZE] = {0};
    Cursor header = cursor_make(bytes, sizeof bytes);
    while (!compound->block_left) {
        if (read_chain(compound, stream, bytes, BLOCK_HEADER_SIZE) != BLOCK_HEADER_SIZE)
            return 0;
        Cursor sizes = cursor_make(bytes, BLOCK_HEADER_SIZE);
        compound->block_left = cursor_u32(&sizes);
    }
    if (read_chain(compound, stream, bytes, sizeof bytes) != sizeof bytes)
        return 0;
    uint32_t sum = cursor_u32(&header), size = cursor_u32(&header);
    uint32_t stored_sum = cursor_u32(&header), stored_size = cursor_u32(&header);
    if (size > MIN(LARGEST_CHUNK, compound->block_left) || stored_size > sizeof compound->stored ||
        read_chain(compound, stream, compound->stored, stored_size) != stored_size ||
        crc32(0, compound->stored, stored_size) != stored_sum)
        return 0;
    if (size == stored_size)
        memcpy(out, compound->stored, size);
    else if (!xpress_unpack_huffman(cursor_make(compound->stored, stored_size), out, size))
        return 0;
    if (crc32(0, out, size) != sum)
        return 0;
    compound->block_left -= size;
    return size;
}

// The first chunk's checksums tell whether the stream is in chunks at all.
static int64_t read_stream(void *context, void *buffer, size_t capacity, __attribute__((unused)) Error *error) {
    Compound *compound = context;
    SectorChain *stream = &compound->stream;
    bool is_first = stream->position == 0;
    size_t size = (is_first || compound->is_chunked) && capacity >= LARGEST_CHUNK ? read_chunk(compound, buffer) : 0;
    if (is_first)
        compound->is_chunked = size > 0;
    if (is_first && !compound->is_chunked)
        stream->position = 0;
    if (!compound->is_chunked)
        return (int64_t)read_chain(compound, stream, buffer, capacity);
    compound->damaged |= !size && compound->block_left;
    return (int64_t)size;
}

Input *compound_unpack(Compound *compound, Progress *progress, Error *error) {
    char *name = memory_printf("%s (%s)", compound->input->name, strbuf_text(&compound->name));
    compound->block_left = 0;
    Input *stream = input_from_reader(name, read_stream, compound, compound->input->size, progress, error);
    input_release(compound->input, 0, compound->input->size);
    if (stream && compound->damaged && !stream->note)
        stream->note = memory_printf("The stream %s is damaged or cut short; what came before that was read.",
                                     strbuf_text(&compound->name));
    free(name);
    return stream;
}

void compound_close(Compound *compound) {
    vec_free(&compound->next_sectors);
    vec_free(&compound->next_small_sectors);
    vec_free(&compound->directory.offsets);
    vec_free(&compound->small_sectors.offsets);
    vec_free(&compound->stream.offsets);
    strbuf_free(&compound->name);
    free(compound);
}
