#include "loaders/annotate/types/machine.h"

enum {
    MOST_SLOTS = 96,
    UNKNOWN_OBJECT_SIZE = 32, // How much a callee is taken to write through a pointer of unknown type.
};

MachineState machine_new(Value stack_pointer) {
    MachineState machine = {0};
    for (uint32_t i = 0; i < REGISTER_COUNT; i++)
        machine.registers[i] = value_unknown(0);
    machine.registers[REGISTER_SP] = stack_pointer;
    return machine;
}

void machine_give_origins(MachineState *machine, uint32_t first) {
    for (uint32_t i = 0; i < REGISTER_COUNT; i++)
        if (!machine->registers[i].origin && machine->registers[i].stride)
            machine->registers[i].origin = first + i;
}

void machine_assign(MachineState *machine, const MachineState *from) {
    memcpy(machine->registers, from->registers, sizeof machine->registers);
    machine->slots.count = 0;
    for (size_t i = 0; i < from->slots.count; i++)
        vec_push(&machine->slots, from->slots.items[i]);
}

static bool is_slot_address(Value address) {
    return value_is_on_stack(address) && address.stride == 0;
}

const Value *machine_load(const MachineState *machine, Value address, uint16_t size) {
    for (size_t i = 0; is_slot_address(address) && i < machine->slots.count; i++) {
        const Slot *slot = &machine->slots.items[i];
        if (slot->offset == address.offset && slot->base == address.base && slot->size == size)
            return &slot->value;
    }
    return NULL;
}

static bool join_value(Value *value, const Value *other, Types *types) {
    if (value_equal(value, other))
        return false;
    Value before = *value;
    *value = value_join(types, before, *other);
    return !value_equal(value, &before);
}

// The stack pointer is the same on every way into a block, so a difference comes from a way that is never taken.
bool machine_join(MachineState *machine, const MachineState *other, Types *types) {
    bool changed = false;
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        if (i != REGISTER_SP && join_value(&machine->registers[i], &other->registers[i], types))
            changed = true;
    size_t kept = 0;
    for (size_t i = 0; i < machine->slots.count; i++) {
        Slot slot = machine->slots.items[i];
        const Value *theirs = machine_load(other, value_at(slot.base, slot.offset), slot.size);
        if (!theirs || join_value(&slot.value, theirs, types))
            changed = true;
        if (theirs)
            machine->slots.items[kept++] = slot;
    }
    machine->slots.count = kept;
    return changed;
}

static Value address_part(const MachineState *machine, uint8_t number) {
    if (number < REGISTER_COUNT)
        return machine->registers[number];
    if (number == REGISTER_OTHER)
        return value_unknown(0);
    return value_at(number == REGISTER_IP ? BASE_IMAGE : BASE_NONE, 0);
}

// A number of which nothing is known may be the distance to another module's data.
static Value from_thread_pointer(Value distance) {
    if (distance.base != BASE_THREAD && (distance.base != BASE_NONE || llabs(distance.stride) == 1))
        return value_unknown(0);
    return (Value){.base = BASE_THREAD, .offset = distance.offset, .stride = distance.stride};
}

Value machine_address(const MachineState *machine, const MemoryOperand *memory) {
    Value address = address_part(machine, memory->base);
    address.stale = false;
    if (memory->index != REGISTER_NONE) {
        Value index = address_part(machine, memory->index);
        address = memory->index == memory->base ? value_multiply(index, memory->scale + 1)
                                                : value_add(address, value_multiply(index, memory->scale));
    }
    address = value_add(address, value_at(BASE_NONE, memory->displacement));
    return memory->thread_local ? from_thread_pointer(address) : address;
}

void machine_forget(MachineState *machine, Value address, uint64_t size) {
    if (!is_slot_address(address))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < machine->slots.count; i++) {
        Slot slot = machine->slots.items[i];
        uint64_t after = (uint64_t)wrapping_subtract(slot.offset, address.offset);
        if (slot.base != address.base || (after >= size && -after >= slot.size))
            machine->slots.items[kept++] = slot;
    }
    machine->slots.count = kept;
}

// The oldest slot that holds no address goes first.
static void make_room(MachineState *machine) {
    Slot *slots = machine->slots.items;
    size_t victim = 0;
    while (victim < machine->slots.count && (slots[victim].value.pointee.type || slots[victim].value.base))
        victim++;
    victim = victim < machine->slots.count ? victim : 0;
    memmove(slots + victim, slots + victim + 1, (--machine->slots.count - victim) * sizeof *slots);
}

void machine_store(MachineState *machine, Value address, uint16_t size, Value value) {
    if (!is_slot_address(address))
        return;
    machine_forget(machine, address, size);
    if (machine->slots.count == MOST_SLOTS)
        make_room(machine);
    value.stale = false;
    vec_push(&machine->slots, (Slot){address.base, size, address.offset, value});
}

void machine_realign(MachineState *machine) {
    size_t kept = 0;
    for (size_t i = 0; i < machine->slots.count; i++)
        if (machine->slots.items[i].base != BASE_REALIGNED && machine->slots.items[i].value.base != BASE_REALIGNED)
            machine->slots.items[kept++] = machine->slots.items[i];
    machine->slots.count = kept;
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        if (machine->registers[i].base == BASE_REALIGNED)
            machine->registers[i] = (Value){.stride = 1, .pointee = machine->registers[i].pointee};
    machine->registers[REGISTER_SP] = value_at(BASE_REALIGNED, 0);
}

void machine_call(MachineState *machine, const Types *types) {
    for (size_t i = 0; i < REGISTER_COUNT; i++) {
        Value *value = &machine->registers[i];
        uint64_t size = types_get(types, value->pointee.type)->size;
        if (ARGUMENT_REGISTERS >> i & 1 && !value->stale)
            machine_forget(machine, *value, size ? size : UNKNOWN_OBJECT_SIZE);
        value->stale = value->stale || SCRATCH_REGISTERS >> i & 1;
    }
    // A constant may be the first value of a variable whose address the callee has from earlier.
    for (size_t i = 0; i < machine->slots.count; i++)
        if (value_is_constant(machine->slots.items[i].value))
            machine->slots.items[i].value = value_unknown(0);
}

static void learn_if_related(Types *types, Value *copy, Value value, Pointee stated) {
    if (copy->origin != value.origin || copy->stride != value.stride || copy->base != value.base)
        return;
    stated.offset = wrapping_add(stated.offset, wrapping_subtract(copy->offset, value.offset));
    // At another distance, what is known may be of an object around the stated one, or beside it.
    if (copy->offset == value.offset || copy->pointee.type == NO_TYPE)
        value_learn(types, &copy->pointee, stated);
}

void machine_learn(MachineState *machine, Types *types, Value value, Pointee stated) {
    if (!value.origin || !value.stride)
        return;
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        learn_if_related(types, &machine->registers[i], value, stated);
    for (size_t i = 0; i < machine->slots.count; i++)
        learn_if_related(types, &machine->slots.items[i].value, value, stated);
}

void machine_free(MachineState *machine) {
    vec_free(&machine->slots);
}
