#include "loaders/interchange/firefox_elf.h"

#include "core/base/cursor.h"
#include "loaders/input/input.h"

#include <elf.h>

#define MOST_SEGMENTS 256

typedef struct {
    uint32_t type, flags;
    uint64_t offset, address, size;
} ProgramHeader;

static uint64_t read_word(Cursor *cursor, bool is_64_bit) {
    return is_64_bit ? cursor_u64(cursor) : cursor_u32(cursor);
}

static ProgramHeader read_program_header(Cursor fields, bool is_64_bit) {
    ProgramHeader header = {.type = cursor_u32(&fields)};
    header.flags = is_64_bit ? cursor_u32(&fields) : 0;
    header.offset = read_word(&fields, is_64_bit);
    header.address = read_word(&fields, is_64_bit);
    read_word(&fields, is_64_bit); // The physical address.
    header.size = read_word(&fields, is_64_bit);
    read_word(&fields, is_64_bit); // The size in memory.
    header.flags |= is_64_bit ? 0 : cursor_u32(&fields);
    return header;
}

static bool notes_have_id(Cursor notes, const BuildId *wanted) {
    while (cursor_left(&notes)) {
        uint64_t owner_size = cursor_u32(&notes), size = cursor_u32(&notes), type = cursor_u32(&notes);
        Str owner = cursor_padded_string(&notes, (owner_size + 3) & ~3ull);
        Cursor content = cursor_split(&notes, (size + 3) & ~3ull);
        BuildId id = {.length = (uint8_t)MIN(size, sizeof id.bytes)};
        cursor_copy(&content, id.bytes, id.length);
        if (type == NT_GNU_BUILD_ID && str_is(owner, "GNU"))
            return build_id_equal(&id, wanted);
    }
    return false;
}

// Says whether the file has the build id. A separate debug file has it too, but none of the code.
static bool read_segments(Cursor file, const BuildId *id, CodeSegments *segments) {
    unsigned char identification[EI_NIDENT];
    cursor_copy(&file, identification, sizeof identification);
    bool is_64_bit = identification[EI_CLASS] == ELFCLASS64, has_id = false, has_base = false;
    file.big_endian = identification[EI_DATA] == ELFDATA2MSB;
    cursor_seek(&file, is_64_bit ? offsetof(Elf64_Ehdr, e_phoff) : offsetof(Elf32_Ehdr, e_phoff));
    uint64_t table = read_word(&file, is_64_bit), base = 0;
    cursor_seek(&file, is_64_bit ? offsetof(Elf64_Ehdr, e_phentsize) : offsetof(Elf32_Ehdr, e_phentsize));
    size_t entry_size = cursor_u16(&file), count = cursor_u16(&file);
    for (size_t i = 0; i < MIN(count, MOST_SEGMENTS); i++) {
        ProgramHeader header = read_program_header(cursor_at(&file, table + i * entry_size, entry_size), is_64_bit);
        has_id |= header.type == PT_NOTE && notes_have_id(cursor_at(&file, header.offset, header.size), id);
        if (header.type != PT_LOAD)
            continue;
        base = has_base ? base : header.address;
        has_base = true;
        if (header.flags & PF_X && header.size)
            vec_push(segments, (CodeSegment){header.address - base, header.size, header.offset});
    }
    return has_id && memcmp(identification, ELFMAG, SELFMAG) == 0;
}

static Cause try_file(const char *path, const BuildId *id, CodeSegments *segments) {
    Input *input = input_open_regular(path, &(Error){0});
    if (!input)
        return CAUSE_FILE_MISSING;
    bool matches = read_segments(cursor_make(input->bytes, input->size), id, segments);
    input_close(input);
    if (!matches)
        segments->count = 0;
    return !matches ? CAUSE_BUILD_ID_MISMATCH : segments->count ? CAUSE_NONE : CAUSE_FILE_MISSING;
}

Cause firefox_elf_segments(Str path, const BuildId *id, const SearchPaths *paths, CodeSegments *segments) {
    PathList candidates = {0};
    Str name = str_basename(path);
    if (paths->sysroot)
        vec_push(&candidates, memory_printf("%s/%.*s", paths->sysroot, STR_ARG(path)));
    vec_push(&candidates, str_copy(path));
    for (size_t i = 0; i < paths->debug.count; i++) {
        bool is_the_file = str_equal(str_basename(str_from(paths->debug.items[i])), name);
        if (is_the_file)
            path_list_add(&candidates, paths->debug.items[i]);
        vec_push(&candidates, memory_printf("%s/%.*s", paths->debug.items[i], STR_ARG(name)));
    }
    Cause cause = CAUSE_FILE_MISSING;
    for (size_t i = 0; i < candidates.count && cause; i++) {
        Cause refusal = try_file(candidates.items[i], id, segments);
        cause = refusal == CAUSE_FILE_MISSING ? cause : refusal;
    }
    path_list_free(&candidates);
    return cause;
}

bool firefox_elf_offset(const CodeSegments *segments, uint64_t address, uint64_t *offset) {
    for (size_t i = 0; i < segments->count; i++) {
        const CodeSegment *segment = &segments->items[i];
        if (address - segment->start < segment->size) {
            *offset = segment->file_offset + (address - segment->start);
            return true;
        }
    }
    return false;
}
