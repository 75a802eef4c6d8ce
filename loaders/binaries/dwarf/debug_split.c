#include "loaders/binaries/dwarf/debug_split.h"

#include "loaders/binaries/locate/file_search.h"
#include "loaders/binaries/locate/places.h"

#include <dwarf.h>

// A package's .debug_cu_index: a hash table from unit ids to rows, then for each row its part of each section.
typedef struct {
    uint32_t columns, rows, slots;
    Cursor ids, row_numbers, sections, offsets, sizes;
} PackageIndex;

static PackageIndex read_package_index(const ElfFile *package) {
    Cursor cursor = elf_file_read_named(package, ".debug_cu_index");
    cursor_skip(&cursor, 4); // The version.
    PackageIndex index = {.columns = cursor_u32(&cursor)};
    index.rows = cursor_u32(&cursor);
    index.slots = cursor_u32(&cursor);
    index.ids = cursor_split(&cursor, (uint64_t)index.slots * 8);
    index.row_numbers = cursor_split(&cursor, (uint64_t)index.slots * 4);
    index.sections = cursor_split(&cursor, (uint64_t)index.columns * 4);
    index.offsets = cursor_split(&cursor, (uint64_t)index.columns * index.rows * 4);
    index.sizes = cursor_split(&cursor, (uint64_t)index.columns * index.rows * 4);
    return cursor.failed || index.columns > 16 ? (PackageIndex){0} : index;
}

static void open_package(SplitSearch *search) {
    FileSearch files = {search->paths, .evidence = &search->evidence};
    PathList places = {0};
    char *name = memory_printf("%s.dwp", search->binary_path);
    places_of_companion(&places, search->paths, search->debug_path, STR(""), str_from(name), NULL);
    free(name);
    vec_push(&places, memory_printf("%s.dwp", search->debug_path));
    for (size_t i = 0; i < places.count && !search->package; i++)
        search->package = file_search_open(&files, places.items[i]);
    PackageIndex index = search->package ? read_package_index(search->package) : (PackageIndex){0};
    for (uint32_t slot = 0; slot < index.slots; slot++) {
        uint64_t id = cursor_u64(&index.ids);
        uint32_t number = cursor_u32(&index.row_numbers);
        if (number && number <= index.rows)
            idmap_set(&search->package_rows, id, number - 1);
    }
    if (search->package)
        file_search_tell(&files, search->package->input->name, "used for the units that it holds");
    path_list_free(&places);
    file_search_free(&files);
}

static DebugFile split_sections(const ElfFile *elf, const DebugUnit *skeleton) {
    return (DebugFile){.info = elf_file_read_named(elf, ".debug_info.dwo"),
                       .abbreviations = elf_file_read_named(elf, ".debug_abbrev.dwo"),
                       .strings = elf_file_read_named(elf, ".debug_str.dwo"),
                       .string_offsets = elf_file_read_named(elf, ".debug_str_offsets.dwo"),
                       .range_lists = elf_file_read_named(elf, ".debug_rnglists.dwo"),
                       .addresses = skeleton->file->addresses,
                       .ranges = skeleton->file->ranges,
                       .skeleton = skeleton};
}

// Takes the file over if it holds the skeleton's unit.
static bool adopt_file(SplitUnit *split, DebugFile file) {
    split->file = file;
    debug_file_index(&split->file);
    for (size_t i = 0; i < split->file.units.count; i++) {
        DebugUnit *unit = &split->file.units.items[i];
        debug_unit_open(unit);
        if (unit->split_id == file.skeleton->split_id) {
            split->unit = unit;
            return true;
        }
    }
    debug_file_free(&split->file);
    split->file = (DebugFile){0};
    return false;
}

static bool find_in_package(SplitUnit *split, const SplitSearch *search, const DebugUnit *skeleton) {
    uint32_t row = idmap_get(&search->package_rows, skeleton->split_id);
    if (row == NO_ID)
        return false;
    PackageIndex index = read_package_index(search->package);
    DebugFile file = split_sections(search->package, skeleton);
    cursor_skip(&index.offsets, (uint64_t)row * index.columns * 4);
    cursor_skip(&index.sizes, (uint64_t)row * index.columns * 4);
    for (uint32_t column = 0; column < index.columns; column++) {
        uint32_t kind = cursor_u32(&index.sections), offset = cursor_u32(&index.offsets),
                 size = cursor_u32(&index.sizes);
        Cursor *section = NULL;
        if (kind == DW_SECT_INFO)
            section = &file.info;
        else if (kind == DW_SECT_ABBREV)
            section = &file.abbreviations;
        else if (kind == DW_SECT_STR_OFFSETS)
            section = &file.string_offsets;
        else if (kind == DW_SECT_RNGLISTS)
            section = &file.range_lists;
        if (section)
            *section = cursor_at(section, offset, size);
    }
    return adopt_file(split, file);
}

// GCC gives each type unit a section of its own, under the same name.
static bool find_in_file(SplitUnit *split, const ElfFile *elf, const DebugUnit *skeleton) {
    DebugFile file = split_sections(elf, skeleton);
    for (size_t i = 0; i < elf->sections.count; i++) {
        if (!str_is(elf->sections.items[i].name, ".debug_info.dwo"))
            continue;
        file.info = elf_file_read(elf, &elf->sections.items[i]);
        if (adopt_file(split, file))
            return true;
    }
    return false;
}

static void find_own_file(SplitUnit *split, const SplitSearch *search, const DebugUnit *skeleton) {
    FileSearch files = {search->paths, .evidence = &split->evidence};
    PathList places = {0};
    const DebugValue *values = skeleton->root->values;
    places_of_companion(&places, search->paths, search->debug_path,
                        debug_unit_string(skeleton, values[ATTRIBUTE_DIRECTORY]),
                        debug_unit_string(skeleton, values[ATTRIBUTE_SPLIT_NAME]), NULL);
    for (size_t i = 0; i < places.count && !split->elf; i++) {
        ElfFile *elf = file_search_open(&files, places.items[i]);
        if (elf && find_in_file(split, elf, skeleton)) {
            split->elf = elf;
        } else if (elf) {
            file_search_tell(&files, places.items[i], "refused: it is from another build");
            elf_file_close(elf);
        }
    }
    path_list_free(&places);
    file_search_free(&files);
}

DebugUnit *split_unit_find(SplitUnit *split, SplitSearch *search, const DebugUnit *skeleton) {
    if (once_begin(&search->once)) {
        open_package(search);
        once_end(&search->once);
    }
    if (once_begin(&split->once)) {
        if (!find_in_package(split, search, skeleton))
            find_own_file(split, search, skeleton);
        once_end(&split->once);
    }
    return split->unit;
}

void split_unit_free(SplitUnit *split) {
    debug_file_free(&split->file);
    elf_file_close(split->elf);
    strbuf_free(&split->evidence);
}

void split_search_free(SplitSearch *search) {
    elf_file_close(search->package);
    idmap_free(&search->package_rows);
    strbuf_free(&search->evidence);
}
