#include "loaders/binaries/pdb/msf.h"

#define MSF_MAGIC "Microsoft C/C++ MSF 7.00\r\n\032DS\0\0"
#define ABSENT_STREAM UINT32_MAX
#define SMALLEST_BLOCK 512u

static uint64_t blocks_for(const Msf *msf, uint64_t size) {
    return (size + msf->block_size - 1) / msf->block_size;
}

static Cursor block_at(const Msf *msf, uint32_t number, uint64_t length) {
    return cursor_at(&msf->file, (uint64_t)number * msf->block_size, length);
}

static bool blocks_adjoin(Cursor blocks, uint64_t count) {
    uint64_t first = cursor_u32(&blocks);
    for (uint64_t i = 1; i < count; i++)
        if (cursor_u32(&blocks) != first + i)
            return false;
    return true;
}

// Most streams lie in one run of blocks, and need no copy.
static const uint8_t *gather(Msf *msf, Cursor blocks, uint32_t size) {
    uint64_t count = blocks_for(msf, size);
    if (size == 0 || size > msf->file.size || !cursor_holds(&blocks, count, sizeof(uint32_t)))
        return NULL;
    if (blocks_adjoin(blocks, count)) {
        Cursor run = block_at(msf, cursor_u32(&blocks), size);
        return cursor_take(&run, size);
    }
    uint8_t *bytes = arena_alloc(&msf->arena, size, 1);
    for (size_t done = 0; done < size; done += msf->block_size) {
        Cursor block = block_at(msf, cursor_u32(&blocks), MIN(msf->block_size, size - done));
        if (block.failed)
            return NULL;
        cursor_copy(&block, bytes + done, block.size);
    }
    return bytes;
}

static Cursor cursor_over(const uint8_t *bytes, uint32_t size) {
    return bytes ? cursor_make(bytes, size) : (Cursor){.failed = true};
}

// The directory has the size of each stream, then the block numbers of each.
static bool read_directory(Msf *msf, Cursor directory) {
    uint32_t count = cursor_u32(&directory);
    Cursor sizes = cursor_split(&directory, (uint64_t)count * sizeof(uint32_t));
    uint64_t total = 0;
    while (cursor_left(&sizes) && !directory.failed) {
        uint32_t size = cursor_u32(&sizes);
        size = size == ABSENT_STREAM ? 0 : size;
        total += size;
        Cursor blocks = cursor_split(&directory, blocks_for(msf, size) * sizeof(uint32_t));
        vec_push(&msf->streams, (MsfStream){.size = size, .blocks = blocks});
    }
    return !directory.failed && total <= msf->file.size;
}

bool msf_open(Msf *msf, Cursor file, Error *error) {
    *msf = (Msf){.file = file};
    char magic[sizeof MSF_MAGIC];
    cursor_copy(&file, magic, sizeof magic);
    if (memcmp(magic, "BSJB", 4) == 0)
        return error_set(error, NULL, "a portable PDB, which describes only .NET code");
    if (memcmp(magic, MSF_MAGIC, sizeof magic) != 0)
        return error_set(error, NULL, "not a PDB");
    msf->block_size = cursor_u32(&file);
    cursor_skip(&file, 8); // The free block map and the number of blocks.
    uint32_t directory_size = cursor_u32(&file);
    cursor_skip(&file, 4);
    if (msf->block_size >= SMALLEST_BLOCK) {
        // The header goes on with the numbers of the blocks that hold the numbers of the directory's blocks.
        uint32_t map_size = (uint32_t)(blocks_for(msf, directory_size) * sizeof(uint32_t));
        Cursor map = cursor_over(gather(msf, file, map_size), map_size);
        if (read_directory(msf, cursor_over(gather(msf, map, directory_size), directory_size)))
            return true;
    }
    return error_set(error, NULL, "the PDB is cut short or damaged");
}

Cursor msf_stream(Msf *msf, uint32_t index) {
    if (index >= msf->streams.count)
        return cursor_over(NULL, 0);
    MsfStream *stream = &msf->streams.items[index];
    if (!stream->bytes)
        stream->bytes = gather(msf, stream->blocks, stream->size);
    if (!stream->bytes)
        stream->size = 0;
    return cursor_over(stream->bytes, stream->size);
}

void msf_close(Msf *msf) {
    vec_free(&msf->streams);
    arena_free(&msf->arena);
}
