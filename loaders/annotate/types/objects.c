#include "loaders/annotate/types/objects.h"

#include "loaders/annotate/types/promoted.h"

enum {
    MOST_LISTED = 1 << 23, // VariableBindings, summed over the blocks.
    MOST_CLAIMS = 64       // Variables at one address, each of which is held against all others.
};

// A candidate for the object that an address lies in.
typedef struct {
    Pointee place;
    const char *variable;
    uint64_t rank;
} Claim;

Objects objects_read(const Routine *routine, Types *types, Dwarf_Die *function) {
    const FlowGraph *graph = &routine->graph;
    const Instructions *instructions = &routine->instructions;
    Objects objects = {.routine = routine, .types = types, .index = image_debug_index(routine->image)};
    objects.bindings = variables_read(types, objects.index, function);
    promoted_add_bindings(types, objects.index, function, routine->entry, &objects.bindings);
    objects.of_block = memory_zeroed(graph->blocks.count, sizeof *objects.of_block);
    size_t listed = 0;
    for (uint32_t id = 0; id < objects.bindings.count; id++) {
        AddressRange range = objects.bindings.items[id].range;
        size_t first = range.start ? address_rank_in(instructions, range.start - 1) : 0;
        size_t end = range.end ? address_rank_in(instructions, range.end - 1) : 0;
        if (first >= end)
            continue;
        for (uint32_t block = graph->block_of[first]; block <= graph->block_of[end - 1] && listed++ < MOST_LISTED;
             block++)
            vec_push(&objects.of_block[block], id);
    }
    return objects;
}

static Value bound_value(const MachineState *machine, const VariableBinding *binding) {
    Value value = binding->base == REGISTER_FRAME ? value_at(BASE_FRAME, 0) : machine->registers[binding->base];
    value.offset = wrapping_add(value.offset, binding->offset);
    return value;
}

// Where register + offset points.
static Pointee bound_pointee(Types *types, const VariableBinding *binding) {
    Pointee variable = {.type = binding->type, .offset = (int64_t)binding->part};
    if (binding->in_memory)
        return variable;
    TypeKind kind = types_get(types, binding->type)->kind;
    return kind == TYPE_SCALAR || binding->size < WORD ? (Pointee){0} : field_find(types, variable, WORD, NULL).pointee;
}

static void bind_register(const Objects *objects, MachineState *machine, const VariableBinding *binding,
                          PointeeCallback *on_pointee, void *context) {
    Value *value = &machine->registers[binding->base];
    // One place on the stack serves many objects in turn, so what is said of it holds only while it is said.
    if ((value_is_on_stack(*value) && !value->stride) || (binding->in_memory && value->pointee.type != NO_TYPE))
        return;
    if (!binding->in_memory && !binding->presumed && !binding->offset &&
        binding->size == types_get(objects->types, binding->type)->size)
        value_set_type(value, binding->type);
    Pointee stated = bound_pointee(objects->types, binding);
    // When LLVM turns a moving pointer into a base and an offset, it may give the offset's register as the pointer's.
    if (stated.type == NO_TYPE || value->is_count)
        return;
    stated.presumed = binding->presumed;
    stated.offset = wrapping_subtract(stated.offset, binding->offset);
    value_learn(objects->types, &value->pointee, stated);
    on_pointee(context, *value, stated);
}

void objects_bind(const Objects *objects, MachineState *machine, uint32_t at, bool all, PointeeCallback *on_pointee,
                  void *context) {
    const Instruction *instruction = &objects->routine->instructions.items[at];
    const IdVec *listed = &objects->of_block[objects->routine->graph.block_of[at]];
    for (size_t i = 0; i < listed->count; i++) {
        const VariableBinding *binding = &objects->bindings.items[listed->items[i]];
        if (binding->base >= REGISTER_COUNT || binding->outside_scope ||
            !address_range_holds(binding->range, instruction->address))
            continue;
        if (all || binding->range.start > instruction[-1].address || instruction[-1].written >> binding->base & 1 ||
            instruction[-1].flow == FLOW_CALL)
            bind_register(objects, machine, binding, on_pointee, context);
    }
}

// A variable in scope comes before one that is not, and then an object before those that it holds.
static void claim(const Types *types, Claim *best, Pointee place, const char *variable, bool in_scope) {
    uint64_t rank = ((uint64_t)in_scope << 62) + types_get(types, place.type)->size + 1;
    if (place.type != NO_TYPE && rank > best->rank)
        *best = (Claim){place, variable, rank};
}

// An address that moves in steps as large as a variable leaves it, unless the variable is an array.
static bool stays_within(const Types *types, TypeId id, Value address) {
    const Type *type = types_get(types, id);
    return !address.stride || type->kind == TYPE_ARRAY || (uint64_t)llabs(address.stride) < type->size;
}

// True if two variables overlap, and neither is a part of the other.
static bool variables_clash(Types *types, const VariableBinding *outer, const VariableBinding *inner) {
    int64_t apart = wrapping_subtract(inner->offset, outer->offset);
    if (apart >= 0 ? (uint64_t)apart >= outer->size : -(uint64_t)apart >= inner->size)
        return false;
    Pointee in_outer = {.type = outer->type, .offset = wrapping_add((int64_t)outer->part, apart)};
    Pointee in_inner = {.type = inner->type, .offset = (int64_t)inner->part};
    return !field_encloses(types, in_outer, in_inner) && !field_encloses(types, in_inner, in_outer);
}

// A scope is taken to begin before the variable's declaration, and until then the compiler may lend its place to one of
// an inner scope.
static bool is_lent(const Objects *objects, const IdVec *listed, uint64_t code, const VariableBinding *binding) {
    for (size_t i = 0; binding->in_memory && binding->depth && i < listed->count; i++) {
        const VariableBinding *other = &objects->bindings.items[listed->items[i]];
        if (other->depth > binding->depth && other->in_memory && other->base == binding->base &&
            address_range_holds(other->range, code) && variables_clash(objects->types, binding, other))
            return true;
    }
    return false;
}

static void claim_locals(const Objects *objects, const MachineState *machine, uint32_t at, Value address, Claim *best) {
    uint64_t code = objects->routine->instructions.items[at].address;
    const IdVec *listed = &objects->of_block[objects->routine->graph.block_of[at]];
    for (size_t i = 0, claims = 0; i < listed->count && claims < MOST_CLAIMS; i++) {
        const VariableBinding *binding = &objects->bindings.items[listed->items[i]];
        if (!address_range_holds(binding->range, code))
            continue;
        Value start = bound_value(machine, binding);
        if (start.base != address.base || start.stride || address.offset < start.offset)
            continue;
        Pointee place = bound_pointee(objects->types, binding);
        uint64_t size = binding->in_memory ? binding->size : types_get(objects->types, place.type)->size;
        uint64_t into = (uint64_t)wrapping_subtract(address.offset, start.offset);
        if (into >= size || !stays_within(objects->types, place.type, address))
            continue;
        if (binding->depth != 0)
            claims++;
        if (is_lent(objects, listed, code, binding))
            continue;
        place.offset = wrapping_add(place.offset, (int64_t)into);
        place.stride = (uint64_t)llabs(address.stride);
        claim(objects->types, best, place, binding->in_memory ? binding->name : "", !binding->outside_scope);
    }
}

// In split DWARF, gcc gives a thread's variable by the address of its first value, and not by its offset.
static bool find_global(const Objects *objects, uint64_t address, Dwarf_Die *variable) {
    return debug_index_global(objects->index, address, variable) ||
           (address >= THREAD_DATA &&
            debug_index_global(objects->index, address + image_data(objects->routine->image)->thread_image, variable));
}

// For an address that is not on the stack. Returns whether it is that of static or thread-local data.
static bool claim_global(const Objects *objects, Value address, Claim *best) {
    Image *image = objects->routine->image;
    if (address.base == BASE_NONE && !image_is_fixed(image))
        return false;
    if (address.base == BASE_THREAD)
        address.offset = wrapping_add(address.offset, (int64_t)image_data(image)->thread_end);
    const DataObject *object = data_symbols_object(image_data(image), (uint64_t)address.offset);
    Dwarf_Die variable;
    if (object && find_global(objects, object->range.start, &variable)) {
        Pointee place = {.type = types_complete(objects->types, types_of(objects->types, objects->index, &variable)),
                         .offset = wrapping_subtract(address.offset, (int64_t)object->range.start),
                         .stride = (uint64_t)llabs(address.stride)};
        if (stays_within(objects->types, place.type, address))
            claim(objects->types, best, place, dwarf_diename(&variable) ? dwarf_diename(&variable) : "", true);
    }
    return object || address.base != BASE_NONE;
}

static Target settle(const Objects *objects, uint32_t at, const Claim *claimed, uint32_t size, StrBuf *path) {
    static const Untyped reasons[] = {[FIELD_FOUND] = UNTYPED_NONE,
                                      [FIELD_UNDEFINED] = UNTYPED_UNDEFINED_TYPE,
                                      [FIELD_AMBIGUOUS] = UNTYPED_CAST,
                                      [FIELD_MISMATCH] = UNTYPED_CAST};
    bool indexed = objects->routine->instructions.items[at].memory.index != REGISTER_NONE;
    Field field = (indexed ? field_find_indexed : field_find)(objects->types, claimed->place, size, path);
    return (Target){reasons[field.verdict], field, claimed->variable};
}

// A register points to one thing at a time here, but DWARF may call it both a list's node and the value behind that.
static Target settle_by_base(const Objects *objects, uint32_t at, uint32_t size, StrBuf *path) {
    const Instruction *instruction = &objects->routine->instructions.items[at];
    const IdVec *listed = &objects->of_block[objects->routine->graph.block_of[at]];
    for (size_t i = 0; i < listed->count && instruction->memory.index == REGISTER_NONE; i++) {
        const VariableBinding *binding = &objects->bindings.items[listed->items[i]];
        if (binding->base != instruction->memory.base || !address_range_holds(binding->range, instruction->address))
            continue;
        Claim claimed = {bound_pointee(objects->types, binding), "", 0};
        claimed.place.offset =
            wrapping_add(claimed.place.offset, wrapping_subtract(instruction->memory.displacement, binding->offset));
        if (types_get(objects->types, claimed.place.type)->kind != TYPE_RECORD)
            continue;
        Target target = settle(objects, at, &claimed, size, path);
        if (target.reason == UNTYPED_NONE)
            return target;
    }
    return (Target){.reason = UNTYPED_CAST, .variable = ""};
}

Target objects_find(const Objects *objects, const MachineState *machine, uint32_t at, Value address, uint32_t size,
                    StrBuf *path) {
    Claim best = {0}, pointed = {address.pointee, "", 0};
    Target target = {.reason = UNTYPED_OPTIMISED_OUT, .variable = ""};
    if (value_is_on_stack(address)) {
        target.reason = UNTYPED_TEMPORARY;
        claim_locals(objects, machine, at, address, &best);
    } else if (claim_global(objects, address, &best)) {
        target.reason = address.base == BASE_THREAD ? UNTYPED_THREAD_LOCAL : UNTYPED_UNNAMED_DATA;
    }
    if (best.rank)
        target = settle(objects, at, &best, size, path);
    if (target.reason != UNTYPED_NONE && pointed.place.type != NO_TYPE)
        target = settle(objects, at, &pointed, size, path);
    return target.reason == UNTYPED_CAST && address.base == BASE_NONE ? settle_by_base(objects, at, size, path)
                                                                      : target;
}

void objects_free(Objects *objects) {
    for (size_t i = 0; i < objects->routine->graph.blocks.count; i++)
        vec_free(&objects->of_block[i]);
    free(objects->of_block);
    vec_free(&objects->bindings);
}
