#include "loaders/binaries/dwarf/debug_declarations.h"

#include <dwarf.h>

#define MOST_REFERENCES 16 // From a call through its origin to a declaration.
#define MOST_PARAMETERS 8

static LineProgram *program_of(DebugDeclarations *cache, const DebugUnit *unit) {
    uint32_t index = idmap_intern(&cache->by_unit, (uintptr_t)unit, (uint32_t)cache->programs.count);
    if (index == cache->programs.count)
        vec_push(&cache->programs, debug_lines_open(unit));
    return &cache->programs.items[index];
}

// The tag of an entry's type, or 0.
static unsigned read_type(DebugUnit *unit, const DebugEntry *entry, DebugEntry *type) {
    uint64_t offset;
    unit = debug_unit_follow(unit, entry->values[ATTRIBUTE_TYPE], &offset);
    return unit ? debug_unit_read_at(unit, offset, type) : 0;
}

static bool takes_number(DebugUnit *unit, uint64_t offset) {
    Cursor cursor = unit->entries;
    cursor_seek(&cursor, offset);
    const Abbreviation *abbreviation = debug_unit_next(unit, &cursor);
    if (!abbreviation || !abbreviation->has_children)
        return false;
    debug_unit_skip(unit, &cursor, abbreviation);
    for (int i = 0; i < MOST_PARAMETERS; i++) {
        abbreviation = debug_unit_next(unit, &cursor);
        if (!abbreviation || abbreviation->tag != DW_TAG_formal_parameter)
            return false;
        DebugEntry parameter, type;
        debug_unit_read(unit, &cursor, abbreviation, &parameter);
        unsigned tag = read_type(unit, &parameter, &type);
        if (tag == DW_TAG_base_type || tag == DW_TAG_typedef || tag == DW_TAG_const_type)
            return true;
    }
    return false;
}

static bool is_like_malloc(DebugUnit *unit, uint64_t offset, const DebugEntry *entry) {
    DebugEntry result;
    bool returns_void_pointer =
        read_type(unit, entry, &result) == DW_TAG_pointer_type && !result.values[ATTRIBUTE_TYPE].form;
    return returns_void_pointer && takes_number(unit, offset);
}

// Code that a compiler moves out of a function, as for OpenMP, is artificial too, but is declared in no class.
static bool is_implicit_member(const DebugEntry *entry) {
    const DebugValue *values = entry->values;
    return values[ATTRIBUTE_DEFAULTED].number ||
           (values[ATTRIBUTE_ARTIFICIAL].form && values[ATTRIBUTE_DECLARATION].form);
}

// A definition states only what differs from its declaration, so the first entry that has a value decides.
FunctionSource debug_declarations_get(DebugDeclarations *cache, DebugUnit *unit, LineProgram *program,
                                      uint64_t offset) {
    FunctionSource definition = {0};
    DebugUnit *at = unit;
    for (size_t step = 0; at && step < MOST_REFERENCES; step++) {
        DebugEntry entry;
        if (!debug_unit_read_at(at, offset, &entry))
            break;
        DebugValue file = entry.values[ATTRIBUTE_DECL_FILE];
        if (!definition.file.len && file.form)
            definition.file = debug_lines_path(at == unit ? program : program_of(cache, at), file.number, cache->arena);
        if (!definition.line)
            definition.line = (uint32_t)entry.values[ATTRIBUTE_DECL_LINE].number;
        if (is_implicit_member(&entry))
            definition.traits |= TRAIT_IMPLICIT;
        if (is_like_malloc(at, offset, &entry))
            definition.traits |= TRAIT_LIKE_MALLOC;
        at = debug_unit_follow(at, entry.values[ATTRIBUTE_ORIGIN], &offset);
    }
    return definition;
}

void debug_declarations_free(DebugDeclarations *cache) {
    for (size_t i = 0; i < cache->programs.count; i++)
        debug_lines_close(&cache->programs.items[i]);
    vec_free(&cache->programs);
    idmap_free(&cache->by_unit);
}
