#include "loaders/annotate/types/variables.h"

#include <dwarf.h>

enum {
    DEEPEST_SCOPE = 256,
    MOST_BINDINGS = 1 << 18,
    MOST_RANGES = 1 << 20 // Read for one function: any number of variables may share a long list.
};

typedef struct {
    Types *types;
    DebugIndex *index;
    uint8_t frame_base; // A register, or REGISTER_NONE.
    bool optimised;
    size_t ranges;
    uintptr_t reached;
    VariableBindings bindings;
} Reader;

typedef struct {
    const Dwarf_Op *items;
    size_t count;
} Expression;

static bool take(Expression *expression, uint8_t atom) {
    if (!expression->count || expression->items->atom != atom)
        return false;
    expression->items++;
    expression->count--;
    return true;
}

static bool take_register(const Reader *reader, Expression *expression, VariableBinding *binding) {
    const Dwarf_Op *first = expression->items;
    binding->in_memory = true;
    binding->offset = (int64_t)first->number;
    if (first->atom >= DW_OP_reg0 && first->atom < DW_OP_reg0 + REGISTER_COUNT) {
        binding->base = (uint8_t)(first->atom - DW_OP_reg0);
        binding->in_memory = false;
        binding->offset = 0;
    } else if (first->atom >= DW_OP_breg0 && first->atom < DW_OP_breg0 + REGISTER_COUNT) {
        binding->base = (uint8_t)(first->atom - DW_OP_breg0);
    } else {
        binding->base = first->atom == DW_OP_fbreg ? reader->frame_base : REGISTER_NONE;
    }
    return take(expression, first->atom) && binding->base != REGISTER_NONE;
}

static void take_constants(Expression *expression, VariableBinding *binding) {
    while (expression->count) {
        const Dwarf_Op *first = expression->items;
        bool literal = first->atom >= DW_OP_lit0 && first->atom <= DW_OP_lit31;
        uint64_t amount = literal ? (uint64_t)(first->atom - DW_OP_lit0) : first->number;
        uint8_t second = expression->count > 1 ? first[1].atom : DW_OP_nop;
        if ((literal || first->atom == DW_OP_constu || first->atom == DW_OP_consts) &&
            (second == DW_OP_plus || second == DW_OP_minus)) {
            take(expression, first->atom);
            take(expression, second);
            amount = second == DW_OP_minus ? -amount : amount;
        } else if (!take(expression, DW_OP_plus_uconst)) {
            return;
        }
        binding->offset = (int64_t)((uint64_t)binding->offset + amount);
    }
}

static void add_piece(Reader *reader, Expression expression, VariableBinding binding) {
    if (!expression.count || !take_register(reader, &expression, &binding))
        return;
    take_constants(&expression, &binding);
    if (take(&expression, DW_OP_stack_value)) {
        binding.in_memory = false;
    } else if (binding.part == 0 && take(&expression, DW_OP_deref) && !take(&expression, DW_OP_stack_value)) {
        // What lies there is the variable's address.
        binding.type = types_pointer_to(reader->types, binding.type);
        binding.size = types_get(reader->types, binding.type)->size;
    }
    reader->optimised = reader->optimised || !binding.in_memory;
    if (!expression.count && reader->bindings.count < MOST_BINDINGS)
        vec_push(&reader->bindings, binding);
}

// A value that is split over several places lists them in order, each followed by its size.
static void add_location(Reader *reader, Expression expression, VariableBinding binding) {
    size_t start = 0;
    for (size_t i = 0; i < expression.count; i++) {
        if (expression.items[i].atom == DW_OP_bit_piece)
            return;
        if (expression.items[i].atom != DW_OP_piece)
            continue;
        binding.size = (uint32_t)expression.items[i].number;
        add_piece(reader, (Expression){expression.items + start, i - start}, binding);
        binding.part += binding.size;
        start = i + 1;
    }
    if (start == 0)
        add_piece(reader, expression, binding);
}

// gcc says of a parameter without a name that it is in its register throughout, which holds only at the start.
static void add_over_scope(Reader *reader, Expression expression, VariableBinding binding, Dwarf_Die *scope) {
    bool untracked = !binding.name[0] && expression.count == 1 && expression.items->atom >= DW_OP_reg0 &&
                     expression.items->atom <= DW_OP_reg31;
    Dwarf_Addr base;
    for (ptrdiff_t next = 0; reader->ranges++ < MOST_RANGES &&
                             (next = dwarf_ranges(scope, next, &base, &binding.range.start, &binding.range.end)) > 0;) {
        binding.range.end = untracked ? binding.range.start + 1 : binding.range.end;
        add_location(reader, expression, binding);
        if (untracked)
            return;
    }
}

static void read_variable(Reader *reader, Dwarf_Die *variable, Dwarf_Die *scope, unsigned depth) {
    Dwarf_Attribute location;
    if (!dwarf_attr(variable, DW_AT_location, &location))
        return;
    VariableBinding binding = {.type = types_of(reader->types, reader->index, variable),
                               .name = dwarf_diename(variable)};
    binding.name = binding.name ? binding.name : "";
    binding.type = types_complete(reader->types, binding.type);
    binding.size = types_get(reader->types, binding.type)->size;
    Dwarf_Addr base;
    Dwarf_Op *operations;
    size_t count;
    for (ptrdiff_t next = 0;
         reader->ranges++ < MOST_RANGES && (next = dwarf_getlocations(&location, next, &base, &binding.range.start,
                                                                      &binding.range.end, &operations, &count)) > 0;) {
        bool is_single = binding.range.start == 0 && binding.range.end == UINT64_MAX;
        binding.depth = (uint16_t)(is_single ? depth + 1 : 0);
        if (is_single)
            add_over_scope(reader, (Expression){operations, count}, binding, scope);
        else
            add_location(reader, (Expression){operations, count}, binding);
        reader->optimised = reader->optimised || !is_single;
    }
}

static void read_scope(Reader *reader, Dwarf_Die *parent, Dwarf_Die *scope, unsigned depth) {
    Dwarf_Die child;
    bool more = depth < DEEPEST_SCOPE && dwarf_child(parent, &child) == 0;
    for (; more && die_is_new(&child, &reader->reached); more = die_next(&child)) {
        int tag = dwarf_tag(&child);
        bool has_code = dwarf_hasattr(&child, DW_AT_low_pc) || dwarf_hasattr(&child, DW_AT_ranges);
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
            read_variable(reader, &child, scope, depth);
        else if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine)
            read_scope(reader, &child, has_code ? &child : scope, depth + 1);
        else if (tag == DW_TAG_GNU_formal_parameter_pack)
            read_scope(reader, &child, scope, depth + 1);
    }
}

static uint8_t frame_base_of(Dwarf_Die *function) {
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(function, DW_AT_frame_base, &attribute) || dwarf_getlocation(&attribute, &operations, &count) ||
        count != 1)
        return REGISTER_NONE;
    if (operations->atom >= DW_OP_reg0 && operations->atom < DW_OP_reg0 + REGISTER_COUNT)
        return (uint8_t)(operations->atom - DW_OP_reg0);
    return operations->atom == DW_OP_call_frame_cfa ? REGISTER_FRAME : REGISTER_NONE;
}

static void extend_beyond_scopes(VariableBindings *bindings) {
    for (size_t i = 0, count = bindings->count; i < count; i++) {
        VariableBinding binding = bindings->items[i];
        const VariableBinding *before = i ? &bindings->items[i - 1] : NULL;
        bool on_stack = binding.base == REGISTER_FRAME || binding.base == REGISTER_SP || binding.base == REGISTER_BP;
        if (!on_stack || (before && before->offset == binding.offset && before->type == binding.type))
            continue;
        binding.range = (AddressRange){0, UINT64_MAX};
        binding.outside_scope = true;
        binding.depth = 0;
        vec_push(bindings, binding);
    }
}

VariableBindings variables_read(Types *types, DebugIndex *index, Dwarf_Die *function) {
    Reader reader = {.types = types, .index = index, .frame_base = frame_base_of(function)};
    read_scope(&reader, function, function, 0);
    if (!reader.optimised)
        extend_beyond_scopes(&reader.bindings);
    return reader.bindings;
}
