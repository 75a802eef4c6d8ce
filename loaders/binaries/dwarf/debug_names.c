#include "loaders/binaries/dwarf/debug_names.h"

#include "core/base/bounds.h"
#include "core/model/name_parts.h"
#include "loaders/binaries/elf/address_range.h"
#include "loaders/binaries/elf/demangle.h"

#include <dwarf.h>

#define MOST_REFERENCES 16 // From a call through its origin to a declaration.
#define MOST_QUALIFIERS 32
#define QUALIFIER_BYTES 16384

// What an entry and those that it refers to say together.
typedef struct {
    DebugUnit *unit; // With `offset`, the last entry, which stands among its namespaces and types.
    uint64_t offset;
    unsigned tag;
    Str name, linkage_name;
} Declaration;

static Declaration find_declaration(DebugUnit *unit, uint64_t offset) {
    Declaration declaration = {0};
    for (size_t step = 0; unit && step < MOST_REFERENCES && !declaration.linkage_name.len; step++) {
        DebugEntry entry;
        unsigned tag = debug_unit_read_at(unit, offset, &entry);
        if (!tag)
            break;
        Str name = declaration.name.len ? declaration.name : debug_unit_string(unit, entry.values[ATTRIBUTE_NAME]);
        declaration = (Declaration){unit, offset, tag, .name = name};
        if (tag == DW_TAG_subprogram)
            declaration.linkage_name = debug_unit_string(unit, entry.values[ATTRIBUTE_LINKAGE_NAME]);
        unit = debug_unit_follow(unit, entry.values[ATTRIBUTE_ORIGIN], &offset);
    }
    return declaration;
}

static bool is_scope(unsigned tag) {
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram;
}

// Entries do not point at their parents, so the first question about one costs a walk over its unit.
static void index_scopes(DebugUnit *unit) {
    IdVec levels = {0}; // For each open entry, the scope that it is, or NO_ID.
    uint32_t current = NO_ID;
    for (Cursor cursor = unit->entries; cursor_left(&cursor) && levels.count < LIMIT_INLINE_DEPTH;) {
        uint64_t offset = cursor.position;
        const Abbreviation *abbreviation = debug_unit_next(unit, &cursor);
        if (!abbreviation) {
            if (levels.count && vec_pop(&levels) != NO_ID && current < unit->scopes.count) {
                unit->scopes.items[current].end = offset;
                current = unit->scopes.items[current].parent;
            }
            continue;
        }
        debug_unit_skip(unit, &cursor, abbreviation);
        if (!abbreviation->has_children)
            continue;
        if (is_scope(abbreviation->tag)) {
            vec_push(&unit->scopes, (DebugScope){offset, UINT64_MAX, current});
            current = (uint32_t)unit->scopes.count - 1;
        }
        vec_push(&levels, is_scope(abbreviation->tag) ? current : NO_ID);
    }
    vec_free(&levels);
}

static bool has_scopes(const DebugUnit *unit) {
    uint64_t language = unit->root->values[ATTRIBUTE_LANGUAGE].number;
    return language != DW_LANG_C89 && language != DW_LANG_C && language != DW_LANG_C99 && language != DW_LANG_C11 &&
           language != DW_LANG_Go;
}

// Its unit is NULL if there is none.
static Declaration find_parent(const Declaration *child) {
    DebugUnit *unit = child->unit;
    if (!has_scopes(unit))
        return (Declaration){0};
    if (once_begin(&unit->scoped)) {
        index_scopes(unit);
        once_end(&unit->scoped);
    }
    uint32_t scope = (uint32_t)address_rank_in(&unit->scopes, child->offset - 1) - 1;
    while (scope != NO_ID && unit->scopes.items[scope].end <= child->offset)
        scope = unit->scopes.items[scope].parent;
    return scope == NO_ID ? (Declaration){0} : find_declaration(unit, unit->scopes.items[scope].offset);
}

// Mangling makes a closure of the body of an async fn, and only the entry's own name tells the two apart.
static void add_linkage_name(StrBuf *out, const Declaration *declaration) {
    demangle(out, declaration->linkage_name);
    if (!name_is_async(declaration->name))
        return;
    Str rest = strbuf_str(out), own = {0};
    while (rest.len)
        own = name_next_part(&rest, NAME_NATIVE);
    if (str_starts(own, "{{closure}}") || str_starts(own, "{closure#")) {
        strbuf_truncate(out, (size_t)(own.ptr - out->ptr));
        strbuf_add(out, str_slice(declaration->name, 0, name_closing_bracket(declaration->name, 0) + 1));
    }
}

static void add_component(StrBuf *out, const Declaration *declaration, Str member) {
    if (declaration->linkage_name.len)
        add_linkage_name(out, declaration);
    else if (declaration->name.len)
        strbuf_add(out, str_slice(declaration->name, 0, QUALIFIER_BYTES));
    else if (declaration->tag == DW_TAG_namespace)
        strbuf_add_text(out, "(anonymous namespace)");
    else
        strbuf_add_text(out, str_starts(member, "operator()") ? "{lambda}" : "{unnamed type}");
}

static void add_name(StrBuf *out, Declaration declaration) {
    if (!declaration.name.len && !declaration.linkage_name.len)
        return;
    Declaration chain[MOST_QUALIFIERS];
    size_t count = 0;
    while (declaration.unit && count < MOST_QUALIFIERS) {
        chain[count++] = declaration;
        declaration = declaration.linkage_name.len ? (Declaration){0} : find_parent(&declaration);
    }
    while (count--) {
        add_component(out, &chain[count], count ? chain[count - 1].name : STR(""));
        strbuf_add_text(out, count ? "::" : "");
    }
}

Str debug_names_get(DebugNames *names, DebugUnit *unit, uint64_t offset) {
    Declaration declaration = find_declaration(unit, offset);
    if (!declaration.unit)
        return STR("");
    // Units repeat a function's entry, and mostly share the text of its linkage name.
    uintptr_t key = declaration.linkage_name.len ? (uintptr_t)declaration.linkage_name.ptr
                                                 : (uintptr_t)declaration.unit->entries.bytes + declaration.offset;
    uint32_t index = idmap_intern(&names->by_entry, key, (uint32_t)names->names.count);
    if (index == names->names.count) {
        strbuf_truncate(&names->scratch, 0);
        add_name(&names->scratch, declaration);
        vec_push(&names->names, (Str){arena_copy(names->arena, strbuf_str(&names->scratch)), names->scratch.len});
    }
    return names->names.items[index];
}

void debug_names_free(DebugNames *names) {
    idmap_free(&names->by_entry);
    vec_free(&names->names);
    strbuf_free(&names->scratch);
}
