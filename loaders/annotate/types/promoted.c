#include "loaders/annotate/types/promoted.h"

#include "loaders/annotate/types/fields.h"

#include <dwarf.h>

enum {
    LARGEST_SEARCHED = 1024 // In bytes.
};

typedef struct {
    Pointee only;
    bool several; // Or not all could be told.
} Pointees;

static void add_pointees(Types *types, TypeId holder, Pointees *found) {
    uint64_t size = types_get(types, holder)->size;
    found->several = found->several || size > LARGEST_SEARCHED || types_get(types, holder)->kind == TYPE_DECLARED;
    for (uint64_t offset = 0; offset + WORD <= size && !found->several; offset += WORD) {
        Field field = field_find(types, (Pointee){.type = holder, .offset = (int64_t)offset}, WORD, NULL);
        if (!field.may_point)
            continue;
        found->several =
            field.pointee.type == NO_TYPE || (found->only.type != NO_TYPE && found->only.type != field.pointee.type);
        found->only = field.pointee;
    }
}

typedef enum {
    PLACED_NOWHERE,
    PLACED_AT_ENTRY,
    PLACED_LATER
} Placement;

static Placement placement_of(Dwarf_Die *parameter, uint64_t entry) {
    Dwarf_Attribute location;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(parameter, DW_AT_location, &location))
        return PLACED_NOWHERE;
    if (dwarf_getlocation_addr(&location, entry, &operations, &count, 1) != 1 || !count)
        return PLACED_LATER;
    bool is_gone = operations->atom == DW_OP_GNU_parameter_ref || operations->atom == DW_OP_implicit_pointer;
    return is_gone ? PLACED_NOWHERE : PLACED_AT_ENTRY;
}

static Pointees find_pointees(Types *types, DebugIndex *index, Dwarf_Die *function, uint64_t entry) {
    Pointees found = {0};
    Dwarf_Die child;
    for (bool more = dwarf_child(function, &child) == 0; more; more = die_next(&child)) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter || placement_of(&child, entry) == PLACED_AT_ENTRY)
            continue;
        TypeId id = types_of(types, index, &child);
        const Type *type = types_get(types, id);
        // One that has a place later was passed as it is, and a large one by its address.
        if (type->kind != TYPE_SCALAR &&
            (placement_of(&child, entry) == PLACED_LATER || type->size > 2 * (uint64_t)WORD))
            return (Pointees){.several = true};
        add_pointees(types, type->kind == TYPE_POINTER ? type->target : id, &found);
    }
    // The replacement may have been repeated, on a pointer within the one object that is pointed to.
    if (found.only.type != NO_TYPE && !found.only.in_array &&
        types_get(types, found.only.type)->size <= LARGEST_SEARCHED)
        add_pointees(types, found.only.type, &found);
    return found;
}

void promoted_add_bindings(Types *types, DebugIndex *index, Dwarf_Die *function, uint64_t entry,
                           VariableBindings *bindings) {
    Pointees found = find_pointees(types, index, function, entry);
    if (found.several || found.only.type == NO_TYPE)
        return;
    unsigned unclaimed = ARGUMENT_REGISTERS;
    // A record may be returned through a hidden first argument.
    if (types_get(types, types_of(types, index, function))->kind == TYPE_RECORD)
        unclaimed &= ~(1u << REGISTER_DI);
    for (size_t i = 0; i < bindings->count; i++) {
        const VariableBinding *binding = &bindings->items[i];
        if (binding->outside_scope)
            return; // Unoptimised code passes what the source says.
        if (binding->base < REGISTER_COUNT && address_range_holds(binding->range, entry))
            unclaimed &= ~(1u << binding->base);
    }
    VariableBinding binding = {.range = {entry, entry + 1},
                               .presumed = true,
                               .type = types_pointer_to(types, found.only.type),
                               .size = WORD,
                               .name = ""};
    for (; binding.base < REGISTER_COUNT; binding.base++)
        if (unclaimed >> binding.base & 1)
            vec_push(bindings, binding);
}
