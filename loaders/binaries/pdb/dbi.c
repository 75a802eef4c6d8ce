#include "loaders/binaries/pdb/dbi.h"

#include "core/base/hash.h"

enum {
    STREAM_INFORMATION = 1,
    STREAM_DBI = 3,
};

// Places in the list of stream numbers with which the DBI stream ends.
enum {
    EXTRA_MOVES = 3,
    EXTRA_SECTIONS = 5,
    EXTRA_ORIGINAL_SECTIONS = 10,
};

#define NO_STREAM 0xffffu
#define SECTION_MAP_ROW_SIZE 20u
#define CONTRIBUTION_SIZE 28u
#define CONTRIBUTIONS_VERSION_2 (0xeffe0000u + 20140516u)

// The information stream ends with a hash table from names to streams.
static uint32_t find_named_stream(Cursor table, const char *wanted) {
    Cursor names = cursor_split(&table, cursor_u32(&table));
    uint32_t count = cursor_u32(&table);
    cursor_skip(&table, 4);                                // The capacity.
    cursor_skip(&table, (uint64_t)cursor_u32(&table) * 4); // Which slots are used,
    cursor_skip(&table, (uint64_t)cursor_u32(&table) * 4); // and which were deleted.
    for (uint32_t i = 0; i < count && !table.failed; i++) {
        Cursor name = cursor_at(&names, cursor_u32(&table), strlen(wanted) + 1);
        uint32_t stream = cursor_u32(&table);
        if (str_is(cursor_string(&name), wanted))
            return stream;
    }
    return NO_ID;
}

static bool read_information(Dbi *dbi, Cursor stream) {
    cursor_skip(&stream, 8); // The version and a time.
    dbi->identity.age = cursor_u32(&stream);
    cursor_copy(&stream, dbi->identity.guid, sizeof dbi->identity.guid);
    dbi->strings_stream = find_named_stream(stream, "/names");
    return !stream.failed;
}

static void read_compilands(Dbi *dbi, Cursor list) {
    IdMap owners = {0};
    for (uint32_t index = 0; cursor_left(&list); index++, codeview_align(&list)) {
        cursor_skip(&list, 4 + CONTRIBUTION_SIZE + 2);
        CompilandEntry entry = {.stream = cursor_u16(&list)};
        entry.symbols_size = cursor_u32(&list);
        entry.old_lines_size = cursor_u32(&list);
        entry.subsections_size = cursor_u32(&list);
        cursor_skip(&list, 16);
        cursor_string(&list); // The object file,
        cursor_string(&list); // and its library.
        // A stream is read for one compiland only, so that memory stays in proportion to the file.
        if (idmap_intern(&owners, entry.stream, index) != index)
            entry.stream = NO_STREAM;
        vec_push(&dbi->compilands, entry);
    }
    idmap_free(&owners);
}

static void read_contributions(Dbi *dbi, Cursor list) {
    size_t row_size = CONTRIBUTION_SIZE + (cursor_u32(&list) == CONTRIBUTIONS_VERSION_2 ? 4 : 0);
    while (cursor_left(&list) >= row_size) {
        Cursor row = cursor_split(&list, row_size);
        uint16_t section = cursor_u16(&row);
        cursor_skip(&row, 2);
        uint32_t offset = cursor_u32(&row), size = cursor_u32(&row), start;
        cursor_skip(&row, 4); // The section's flags.
        uint16_t compiland = cursor_u16(&row);
        if (size && compiland < dbi->compilands.count && sections_code_address(&dbi->sections, section, offset, &start))
            vec_push(&dbi->contributions, (Contribution){span_make(start, size), compiland});
    }
    vec_sort(&dbi->contributions, span_compare);
}

static Cursor extra_stream(Msf *msf, const Cursor *extras, size_t place) {
    Cursor number = cursor_at(extras, place * sizeof(uint16_t), sizeof(uint16_t));
    return msf_stream(msf, number.failed ? NO_ID : cursor_u16(&number));
}

static void read_layout(Dbi *dbi, Msf *msf, const Cursor *extras) {
    for (Cursor moves = extra_stream(msf, extras, EXTRA_MOVES); cursor_left(&moves) >= 8;) {
        uint32_t start = cursor_u32(&moves), original = cursor_u32(&moves);
        if (dbi->moves.count)
            vec_last(&dbi->moves).span.end = start;
        vec_push(&dbi->moves, (Move){{start, UINT32_MAX}, original});
    }
    size_t place = dbi->moves.count ? EXTRA_ORIGINAL_SECTIONS : EXTRA_SECTIONS;
    sections_read(&dbi->sections, extra_stream(msf, extras, place));
}

static void read_section_sizes(Dbi *dbi, Cursor map) {
    cursor_skip(&map, 4); // Two counts.
    while (cursor_left(&map) >= SECTION_MAP_ROW_SIZE) {
        cursor_skip(&map, SECTION_MAP_ROW_SIZE - 4);
        vec_push(&dbi->section_sizes, cursor_u32(&map));
    }
}

static bool read_contents(Dbi *dbi, Msf *msf, Cursor stream) {
    cursor_skip(&stream, 8); // The signature and the version.
    // Tools that add to a PDB raise the information stream's age. This one stays the same as the binary's.
    uint32_t age = cursor_u32(&stream);
    dbi->identity.age = age ? age : dbi->identity.age;
    cursor_skip(&stream, 8);
    dbi->globals_stream = cursor_u16(&stream);
    cursor_skip(&stream, 2);
    uint32_t compilands_size = cursor_u32(&stream), contributions_size = cursor_u32(&stream);
    uint32_t map_size = cursor_u32(&stream);
    uint64_t unused_size = cursor_u32(&stream); // The source files,
    unused_size += cursor_u32(&stream);         // the type servers,
    cursor_skip(&stream, 4);
    uint32_t extras_size = cursor_u32(&stream);
    unused_size += cursor_u32(&stream); // and the names for edit and continue.
    cursor_skip(&stream, 2);
    dbi->machine = cursor_u16(&stream);
    cursor_skip(&stream, 4);

    read_compilands(dbi, cursor_split(&stream, compilands_size));
    Cursor contributions = cursor_split(&stream, contributions_size);
    Cursor section_map = cursor_split(&stream, map_size);
    cursor_skip(&stream, unused_size);
    Cursor extras = cursor_split(&stream, extras_size);
    read_layout(dbi, msf, &extras);
    if (!dbi->sections.count)
        read_section_sizes(dbi, section_map);
    read_contributions(dbi, contributions);
    return !stream.failed;
}

bool dbi_read(Dbi *dbi, Msf *msf, Error *error) {
    if (!read_information(dbi, msf_stream(msf, STREAM_INFORMATION)) ||
        !read_contents(dbi, msf, msf_stream(msf, STREAM_DBI)))
        return error_set(error, NULL, "the PDB is damaged, or is a compiler's and not a linker's");
    return dbi->sections.count || dbi->section_sizes.count ||
           error_set(error, NULL, "the PDB does not say where the binary's sections lie");
}

// The headers take the first unit of alignment, and each section starts at the next free one.
static bool lay_out_sections(Dbi *dbi, uint64_t alignment, uint32_t image_size) {
    uint64_t start = alignment;
    dbi->sections.count = 0;
    for (size_t i = 0; i < dbi->section_sizes.count && start < image_size; i++) {
        uint32_t size = dbi->section_sizes.items[i];
        vec_push(&dbi->sections, (Section){.span = span_make((uint32_t)start, size), .executable = true});
        start += (size + alignment - 1) / alignment * alignment;
    }
    return start == image_size && dbi->sections.count == dbi->section_sizes.count;
}

bool dbi_place_sections(Dbi *dbi, const Sections *of_binary, uint32_t image_size) {
    for (size_t i = 0; of_binary && i < of_binary->count; i++)
        vec_push(&dbi->sections, of_binary->items[i]);
    bool placed = of_binary;
    for (uint64_t alignment = 0x1000; alignment <= 0x10000 && !placed; alignment *= 2)
        placed = lay_out_sections(dbi, alignment, image_size);
    return placed;
}

void dbi_free(Dbi *dbi) {
    vec_free(&dbi->sections);
    vec_free(&dbi->section_sizes);
    vec_free(&dbi->compilands);
    vec_free(&dbi->contributions);
    vec_free(&dbi->moves);
}
