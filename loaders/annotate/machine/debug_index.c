#include "loaders/annotate/machine/debug_index.h"

#include "core/base/hash.h"
#include "loaders/annotate/machine/data_symbols.h"

#include <dwarf.h>

enum {
    DEEPEST_NESTING = 128,
    MOST_RANGES = 1 << 22 // In one table: any number of DIEs may share a long list.
};

typedef struct {
    AddressRange range;
    Dwarf_Die die;
} RangedDie;

typedef VEC(RangedDie) RangedDies;

typedef struct {
    RangedDies functions;
    bool has_variables;
    uintptr_t reached; // While it is read.
} UnitContent;

// A namespace, or a type that holds others.
typedef struct {
    const char *name;
    uint32_t parent;
    uint64_t hash; // Of the whole name.
} Scope;

typedef struct {
    Dwarf_Die die;
    bool disputed;
} Definition;

struct DebugIndex {
    Progress *progress;
    RangedDies unit_ranges;
    VEC(Dwarf_Die) unit_dies;
    bool all_read;

    VEC(UnitContent) units;
    IdMap unit_of_die;
    VEC(Scope) scopes;
    IdMap scope_around_die;
    VEC(Dwarf_Die) globals;
    IdMap global_at_address;
    VEC(Definition) definitions;
    IdMap definition_of_name;
};

bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *out) {
    Dwarf_Attribute value;
    return dwarf_attr_integrate(die, attribute, &value) && dwarf_formref_die(&value, out);
}

uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise) {
    Dwarf_Attribute value;
    Dwarf_Word number;
    return dwarf_attr(die, attribute, &value) && dwarf_formudata(&value, &number) == 0 ? number : otherwise;
}

bool die_flag(Dwarf_Die *die, unsigned attribute) {
    Dwarf_Attribute value;
    bool flag;
    return dwarf_attr_integrate(die, attribute, &value) && dwarf_formflag(&value, &flag) == 0 && flag;
}

bool die_next(Dwarf_Die *die) {
    uintptr_t before = (uintptr_t)die->addr;
    return dwarf_siblingof(die, die) == 0 && (uintptr_t)die->addr > before;
}

bool die_is_new(const Dwarf_Die *die, uintptr_t *reached) {
    bool is_new = (uintptr_t)die->addr > *reached;
    *reached = MAX(*reached, (uintptr_t)die->addr);
    return is_new;
}

// The linker leaves code that it discarded at address 0 or 1.
static void add_ranges(RangedDies *out, Dwarf_Die *ranged, Dwarf_Die die) {
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; out->count < MOST_RANGES && (next = dwarf_ranges(ranged, next, &base, &start, &end)) > 0;)
        if (start > 1 && start < end)
            vec_push(out, (RangedDie){{start, end}, die});
}

static bool find_ranged(const RangedDies *table, uint64_t address, Dwarf_Die *die) {
    size_t rank = address_rank_in(table, address);
    if (!rank || !address_range_holds(table->items[rank - 1].range, address))
        return false;
    *die = table->items[rank - 1].die;
    return true;
}

DebugIndex *debug_index_new(Dwarf *dwarf, Progress *progress) {
    DebugIndex *index = memory_zeroed(1, sizeof *index);
    index->progress = progress;
    Dwarf_Die outer, split;
    uint8_t kind;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, &kind, &outer, &split) == 0;) {
        Dwarf_Die die = kind == DW_UT_skeleton && split.addr ? split : outer;
        if (!die.addr)
            continue;
        vec_push(&index->unit_dies, die);
        add_ranges(&index->unit_ranges, &outer, die);
    }
    address_sort_vec(&index->unit_ranges);
    return index;
}

static uint64_t name_hash(const DebugIndex *index, uint32_t scope, const char *name) {
    return hash_mix(scope == NO_ID ? 0 : index->scopes.items[scope].hash, hash_bytes(name, strlen(name)));
}

static uint32_t add_scope(DebugIndex *index, uint32_t parent, const char *name) {
    vec_push(&index->scopes, (Scope){name, parent, name_hash(index, parent, name)});
    return (uint32_t)index->scopes.count - 1;
}

static void note_definition(DebugIndex *index, Dwarf_Die *die, uint64_t hash) {
    uint32_t id = idmap_intern(&index->definition_of_name, hash, (uint32_t)index->definitions.count);
    if (id == index->definitions.count)
        vec_push(&index->definitions, (Definition){*die, false});
    else if (dwarf_bytesize(die) != dwarf_bytesize(&index->definitions.items[id].die))
        index->definitions.items[id].disputed = true;
}

// Returns the scope of the DIE's children.
static uint32_t note_type(DebugIndex *index, Dwarf_Die *die, uint32_t scope, bool can_hold) {
    Dwarf_Die declared;
    if (dwarf_hasattr(die, DW_AT_specification) && die_follow(die, DW_AT_specification, &declared))
        scope = idmap_get(&index->scope_around_die, (uintptr_t)declared.addr);
    if (scope != NO_ID)
        idmap_set(&index->scope_around_die, (uintptr_t)die->addr, scope);
    const char *name = can_hold ? dwarf_diename(die) : NULL;
    if (!name)
        return scope;
    if (!dwarf_hasattr(die, DW_AT_declaration))
        note_definition(index, die, name_hash(index, scope, name));
    return add_scope(index, scope, name);
}

// A thread's variable is at a constant, which the next operation takes as an offset in that thread's data.
static bool is_thread_location(const Dwarf_Op *operations, size_t count) {
    return count == 2 &&
           (operations[1].atom == DW_OP_form_tls_address || operations[1].atom == DW_OP_GNU_push_tls_address);
}

// Split DWARF, and clang's, keep the number in a table of addresses.
static bool read_constant(Dwarf_Attribute *location, Dwarf_Op *operation, uint64_t *number) {
    Dwarf_Attribute indexed;
    *number = operation->number;
    switch (operation->atom) {
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        return dwarf_getlocation_attr(location, operation, &indexed) == 0 && dwarf_formaddr(&indexed, number) == 0;
    case DW_OP_constx:
    case DW_OP_GNU_const_index:
        return dwarf_getlocation_attr(location, operation, &indexed) == 0 && dwarf_formudata(&indexed, number) == 0;
    default:
        return operation->atom == DW_OP_addr || operation->atom == DW_OP_const8u || operation->atom == DW_OP_const4u;
    }
}

static void note_global(DebugIndex *index, Dwarf_Die *die) {
    Dwarf_Attribute location;
    Dwarf_Op *operations;
    size_t count;
    uint64_t address;
    if (!dwarf_attr(die, DW_AT_location, &location) || dwarf_getlocation(&location, &operations, &count) ||
        (count != 1 && !is_thread_location(operations, count)) || !read_constant(&location, operations, &address))
        return;
    address += count == 1 ? 0 : THREAD_DATA;
    idmap_intern(&index->global_at_address, address, (uint32_t)index->globals.count);
    vec_push(&index->globals, *die);
}

// Returns the scope of the DIE's children.
static uint32_t note_die(DebugIndex *index, UnitContent *unit, Dwarf_Die *die, uint32_t scope) {
    switch (dwarf_tag(die)) {
    case DW_TAG_namespace:
        return dwarf_diename(die) ? add_scope(index, scope, dwarf_diename(die)) : scope;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        return note_type(index, die, scope, true);
    case DW_TAG_enumeration_type:
    case DW_TAG_typedef:
        return note_type(index, die, scope, false);
    case DW_TAG_subprogram:
        if (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges))
            add_ranges(&unit->functions, die, *die);
        return scope;
    case DW_TAG_variable:
        note_global(index, die);
        unit->has_variables = unit->has_variables || dwarf_hasattr_integrate(die, DW_AT_type);
        return scope;
    case DW_TAG_formal_parameter:
        unit->has_variables = true;
        return scope;
    default:
        return scope;
    }
}

static void read_children(DebugIndex *index, UnitContent *unit, Dwarf_Die *parent, uint32_t scope, unsigned depth) {
    Dwarf_Die die;
    bool more = depth <= DEEPEST_NESTING && dwarf_child(parent, &die) == 0;
    for (; more && die_is_new(&die, &unit->reached) && !progress_cancelled(index->progress); more = die_next(&die)) {
        uint32_t inner = note_die(index, unit, &die, scope);
        if (dwarf_tag(&die) != DW_TAG_inlined_subroutine)
            read_children(index, unit, &die, inner, depth + 1);
    }
}

// The result lasts until another unit is read.
static const UnitContent *unit_around(DebugIndex *index, Dwarf_Die *die) {
    Dwarf_Die root = *die;
    dwarf_diecu(die, &root, NULL, NULL);
    uint32_t id = idmap_intern(&index->unit_of_die, (uintptr_t)root.addr, (uint32_t)index->units.count);
    if (id == index->units.count) {
        UnitContent unit = {0};
        read_children(index, &unit, &root, NO_ID, 0);
        address_sort_vec(&unit.functions);
        vec_push(&index->units, unit);
    }
    return &index->units.items[id];
}

static void read_all_units(DebugIndex *index) {
    for (size_t i = 0; !index->all_read && i < index->unit_dies.count; i++)
        unit_around(index, &index->unit_dies.items[i]);
    index->all_read = true;
}

void debug_index_set_progress(DebugIndex *index, Progress *progress) {
    index->progress = progress;
}

bool debug_index_unit(const DebugIndex *index, uint64_t address, Dwarf_Die *unit) {
    return find_ranged(&index->unit_ranges, address, unit);
}

bool debug_index_function(DebugIndex *index, uint64_t address, Dwarf_Die *function) {
    Dwarf_Die unit;
    return find_ranged(&index->unit_ranges, address, &unit) &&
           find_ranged(&unit_around(index, &unit)->functions, address, function);
}

bool debug_index_has_variables(DebugIndex *index, Dwarf_Die *die) {
    return unit_around(index, die)->has_variables;
}

bool debug_index_global(DebugIndex *index, uint64_t address, Dwarf_Die *variable) {
    if (idmap_get(&index->global_at_address, address) == NO_ID)
        read_all_units(index);
    uint32_t id = idmap_get(&index->global_at_address, address);
    if (id != NO_ID)
        *variable = index->globals.items[id];
    return id != NO_ID;
}

static uint32_t scope_around(DebugIndex *index, Dwarf_Die *type) {
    unit_around(index, type);
    return idmap_get(&index->scope_around_die, (uintptr_t)type->addr);
}

bool debug_index_definition(DebugIndex *index, Dwarf_Die *declaration, Dwarf_Die *definition) {
    const char *name = dwarf_diename(declaration);
    if (!name)
        return false;
    read_all_units(index);
    uint32_t scope = scope_around(index, declaration);
    uint32_t id = idmap_get(&index->definition_of_name, name_hash(index, scope, name));
    if (id == NO_ID || index->definitions.items[id].disputed)
        return false;
    *definition = index->definitions.items[id].die;
    return true;
}

void debug_index_add_scope(DebugIndex *index, Dwarf_Die *type, StrBuf *out) {
    const char *names[DEEPEST_NESTING];
    size_t count = 0;
    for (uint32_t id = scope_around(index, type); id != NO_ID && count < COUNT_OF(names);) {
        names[count++] = index->scopes.items[id].name;
        id = index->scopes.items[id].parent;
    }
    while (count)
        strbuf_printf(out, "%s::", names[--count]);
}

void debug_index_free(DebugIndex *index) {
    if (!index)
        return;
    for (size_t i = 0; i < index->units.count; i++)
        vec_free(&index->units.items[i].functions);
    vec_free(&index->unit_ranges);
    vec_free(&index->unit_dies);
    vec_free(&index->units);
    vec_free(&index->scopes);
    vec_free(&index->globals);
    vec_free(&index->definitions);
    idmap_free(&index->unit_of_die);
    idmap_free(&index->scope_around_die);
    idmap_free(&index->global_at_address);
    idmap_free(&index->definition_of_name);
    free(index);
}
