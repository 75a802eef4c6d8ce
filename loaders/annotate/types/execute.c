#include "loaders/annotate/types/execute.h"

#include <dwarf.h>

// Above those of the instructions and the blocks.
#define SECOND_RESULT_ORIGINS 0x80000000u

static const Instruction *current(const Execution *execution) {
    return &execution->objects->routine->instructions.items[execution->at];
}

static void learn(void *context, Value value, Pointee stated) {
    Execution *execution = context;
    const uint32_t *block_of = execution->objects->routine->graph.block_of;
    machine_learn(&execution->machine, execution->objects->types, value, stated);
    uint32_t maker = value.origin - 1;
    if (value.stride == 1 && value.base == BASE_NONE && maker < execution->at &&
        block_of[maker] == block_of[execution->at]) {
        stated.offset = wrapping_subtract(stated.offset, value.offset);
        value_learn(execution->objects->types, &execution->hindsight[maker], stated);
    }
}

void execute_arrive(Execution *execution, uint32_t at, bool all) {
    execution->at = at;
    execution->known_vectors = all ? 0 : execution->known_vectors;
    objects_bind(execution->objects, &execution->machine, at, all, learn, execution);
}

Value execute_recall_type(const Execution *execution, Value value) {
    TypeId type = value.origin && value.stride == 1 ? idmap_get(&execution->type_of_origin, value.origin) : NO_ID;
    if (type != NO_ID && (value.type == NO_TYPE || value.half))
        value_set_type(&value, type);
    return value;
}

static Value operand_address(const Execution *execution) {
    return machine_address(&execution->machine, &current(execution)->memory);
}

static Field field_at(const Execution *execution, Value address, uint16_t size) {
    return objects_find(execution->objects, &execution->machine, execution->at, address, size, NULL).field;
}

static Value linked_value(const DataSymbols *data, LinkSlot slot) {
    if (!slot.target)
        return value_unknown(0);
    return slot.kind != SLOT_ADDRESS ? value_at(BASE_THREAD, (int64_t)(slot.target - data->thread_end))
                                     : value_at(BASE_IMAGE, (int64_t)slot.target);
}

static Value load(const Execution *execution, Value address, uint16_t size) {
    const DataSymbols *data = image_data(execution->objects->routine->image);
    LinkSlot slot;
    if (address.base == BASE_IMAGE && !address.stride && data_symbols_slot(data, (uint64_t)address.offset, &slot))
        return linked_value(data, slot);
    // The thread pointer points to a copy of itself.
    if (address.base == BASE_THREAD && !address.stride && !address.offset)
        return value_at(BASE_THREAD, 0);
    const Value *stored = machine_load(&execution->machine, address, size);
    Field field = field_at(execution, address, size);
    Value value = stored ? *stored : value_unknown(0);
    value = execute_recall_type(execution, value);
    value_set_type(&value, field.leaf);
    value_learn(execution->objects->types, &value.pointee, field.pointee);
    if (!stored && value.pointee.type == NO_TYPE && current(execution)->operation == OPERATION_MOVE)
        value.pointee = execution->hindsight[execution->at];
    return value;
}

static Value read_operand(const Execution *execution, Operand operand) {
    Value value = value_unknown(0);
    if (operand.kind == OPERAND_IMMEDIATE)
        return value_at(BASE_NONE, operand.value);
    if (operand.kind == OPERAND_MEMORY)
        value = load(execution, operand_address(execution), operand.size);
    else if (operand.kind == OPERAND_REGISTER && operand.number < REGISTER_COUNT && operand.size >= 4)
        value = execution->machine.registers[operand.number];
    value.stale = false;
    return operand.size < WORD ? value_narrow(value) : value;
}

// What is stored in a typed pointer is of that type, and so are its copies.
static void store(Execution *execution, Value address, uint16_t size, Value value) {
    Field field = value_is_constant(value) ? (Field){0} : field_at(execution, address, size);
    if (field.leaf != NO_TYPE && value.origin && value.stride == 1 && !value.offset)
        idmap_intern(&execution->type_of_origin, value.origin, field.leaf);
    // Of an enum or a union, a field that is no pointer may be meant.
    if (field.leaf != NO_TYPE && field.pointee.type != NO_TYPE && value.pointee.type == NO_TYPE) {
        value_learn(execution->objects->types, &value.pointee, field.pointee);
        learn(execution, value, field.pointee);
    }
    machine_store(&execution->machine, address, size, value);
}

static void write_register(Execution *execution, unsigned number, Value value) {
    if (number == REGISTER_SP && (!value_is_on_stack(value) || value.stride))
        machine_realign(&execution->machine);
    else if (number < REGISTER_COUNT)
        execution->machine.registers[number] = value;
}

static void write_operand(Execution *execution, Operand operand, Value value) {
    value = operand.size < WORD ? value_narrow(value) : value;
    if (operand.kind == OPERAND_MEMORY)
        store(execution, operand_address(execution), operand.size, value);
    else if (operand.kind == OPERAND_REGISTER)
        write_register(execution, operand.number, operand.size >= 4 ? value : value_unknown(0));
}

// The result gets an origin if it has none, so that its copies and multiples are known to be related.
static void write_result(Execution *execution, const Instruction *instruction, Value value) {
    value = instruction->destination.size < WORD ? value_narrow(value) : value;
    value.origin = value.origin || !value.stride ? value.origin : execution->at + 1;
    write_operand(execution, instruction->destination, value);
}

static void move_stack_pointer(Execution *execution, int64_t by) {
    Value *top = &execution->machine.registers[REGISTER_SP];
    top->offset = wrapping_add(top->offset, by);
}

static void push(Execution *execution, Value value) {
    move_stack_pointer(execution, -WORD);
    machine_store(&execution->machine, execution->machine.registers[REGISTER_SP], WORD, value);
}

static void pop(Execution *execution, Operand destination) {
    const Value *stored = machine_load(&execution->machine, execution->machine.registers[REGISTER_SP], WORD);
    Value value = stored ? *stored : value_unknown(0);
    move_stack_pointer(execution, WORD);
    write_operand(execution, destination, value);
}

// Rust returns up to two words in registers. C++ returns a class with a destructor through memory however small it is,
// which DWARF does not always tell.
static void type_result(const Objects *objects, Dwarf_Die *callee, Value *result, Value *second) {
    TypeId id = types_of(objects->types, objects->index, callee);
    const Type *type = types_get(objects->types, id);
    Dwarf_Die unit;
    bool is_rust = dwarf_diecu(callee, &unit, NULL, NULL) && dwarf_srclang(&unit) == DW_LANG_Rust;
    bool is_pair = is_rust && type->size == 2 * (uint64_t)WORD;
    if (type->kind == TYPE_RECORD && !is_pair && !(is_rust && type->size == WORD))
        return;
    result->type = id;
    if (is_pair) {
        second->type = id;
        result->half = 1;
        second->half = 2;
    }
    // The optimiser may drop a half that no caller uses, so only a slice's pointer is believed.
    if (!is_pair || type->name[0] == '&')
        value_learn(objects->types, &result->pointee,
                    field_find(objects->types, (Pointee){.type = id}, WORD, NULL).pointee);
}

// Only __tls_get_addr is given the address of such a slot.
static bool finds_thread_data(const Execution *execution, Value *result) {
    const DataSymbols *data = image_data(execution->objects->routine->image);
    Value argument = execution->machine.registers[REGISTER_DI];
    LinkSlot slot;
    if (argument.base != BASE_IMAGE || argument.stride || argument.stale ||
        !data_symbols_slot(data, (uint64_t)argument.offset, &slot) || slot.kind != SLOT_THREAD_INDEX || !slot.target)
        return false;
    *result = linked_value(data, slot);
    return true;
}

static void call(Execution *execution, const Instruction *instruction) {
    const Objects *objects = execution->objects;
    uint64_t target = routine_target(objects->routine, instruction);
    Value held = instruction->destination.kind == OPERAND_REGISTER ? read_operand(execution, instruction->destination)
                                                                   : value_unknown(0);
    if (held.base == BASE_IMAGE && !held.stride)
        target = (uint64_t)held.offset;
    Value result = value_unknown(execution->at + 1);
    if (!finds_thread_data(execution, &result))
        result.pointee = execution->hindsight[execution->at];
    machine_call(&execution->machine, objects->types);
    execution->known_vectors = 0;
    Dwarf_Die callee;
    Value second = value_unknown(SECOND_RESULT_ORIGINS + execution->at);
    if (target && debug_index_function(objects->index, target, &callee))
        type_result(objects, &callee, &result, &second);
    execution->machine.registers[REGISTER_AX] = result;
    execution->machine.registers[REGISTER_DX] = second;
}

static void clobber(Execution *execution, const Instruction *instruction) {
    execution->known_vectors &= ~instruction->vectors_written;
    if (instruction->memory.writes)
        machine_forget(&execution->machine, operand_address(execution), instruction->memory.size);
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (instruction->written >> number & 1)
            write_register(execution, number,
                           value_unknown(instruction->written == 1u << number ? execution->at + 1 : 0));
}

static Value compute(const Execution *execution, const Instruction *instruction) {
    Types *types = execution->objects->types;
    Value first = read_operand(execution, instruction->destination);
    Value second = read_operand(execution, instruction->source);
    switch (instruction->operation) {
    case OPERATION_MOVE_IF:
        return value_choose(types, first, second);
    case OPERATION_ADD:
        if (instruction->source.kind == OPERAND_REGISTER && instruction->destination.kind == OPERAND_REGISTER &&
            instruction->source.number == instruction->destination.number)
            return value_multiply(first, 2);
        return value_add(first, second);
    case OPERATION_SUBTRACT:
        return value_subtract(types, first, second);
    case OPERATION_MULTIPLY:
        return value_multiply(second, instruction->factor);
    case OPERATION_INVERT:
        return value_add(value_multiply(first, -1), value_at(BASE_NONE, -1));
    default:
        return value_and(first, value_is_constant(second) ? second.offset : -1);
    }
}

static void exchange(Execution *execution, const Instruction *instruction) {
    Value first = read_operand(execution, instruction->destination);
    write_operand(execution, instruction->destination, read_operand(execution, instruction->source));
    write_operand(execution, instruction->source, first);
}

static Value word_address(const Execution *execution, int64_t word) {
    return value_add(operand_address(execution), value_at(BASE_NONE, word * WORD));
}

static Value read_word(const Execution *execution, Operand source, int64_t word) {
    if (source.kind == OPERAND_VECTOR)
        return execution->known_vectors >> source.number & 1 ? execution->vectors[source.number][word]
                                                             : value_unknown(0);
    return source.kind == OPERAND_MEMORY ? load(execution, word_address(execution, word), WORD)
                                         : read_operand(execution, source);
}

// Most such words are zeros and floats, which are not worth a slot.
static void write_word(Execution *execution, int64_t word, Value value) {
    if (value.type != NO_TYPE || value.pointee.type != NO_TYPE)
        machine_store(&execution->machine, word_address(execution, word), WORD, value);
    else
        machine_forget(&execution->machine, word_address(execution, word), WORD);
}

static void move_words(Execution *execution, const Instruction *instruction) {
    Operand destination = instruction->destination;
    Value words[VECTOR_WORDS];
    for (int64_t i = 0; i < VECTOR_WORDS; i++)
        words[i] = i < instruction->factor ? read_word(execution, instruction->source, i) : value_unknown(0);
    if (destination.kind == OPERAND_VECTOR) {
        memcpy(execution->vectors[destination.number], words, sizeof words);
        execution->known_vectors |= 1u << destination.number;
    } else if (destination.kind == OPERAND_MEMORY) {
        for (int64_t i = 0; i < instruction->factor; i++)
            write_word(execution, i, words[i]);
    } else {
        write_result(execution, instruction, words[0]);
    }
}

void execute_instruction(Execution *execution) {
    const Instruction *instruction = current(execution);
    switch (instruction->operation) {
    case OPERATION_NOTHING:
    case OPERATION_COMPARE:
        break;
    case OPERATION_MOVE:
        write_result(execution, instruction, read_operand(execution, instruction->source));
        break;
    case OPERATION_MOVE_WORDS:
        move_words(execution, instruction);
        break;
    case OPERATION_EXCHANGE:
        exchange(execution, instruction);
        break;
    case OPERATION_ADDRESS:
        write_result(execution, instruction, operand_address(execution));
        break;
    case OPERATION_PUSH:
        push(execution, read_operand(execution, instruction->destination));
        break;
    case OPERATION_POP:
        pop(execution, instruction->destination);
        break;
    case OPERATION_LEAVE:
        write_register(execution, REGISTER_SP, execution->machine.registers[REGISTER_BP]);
        pop(execution, (Operand){.kind = OPERAND_REGISTER, .number = REGISTER_BP, .size = WORD});
        break;
    case OPERATION_OTHER:
        if (instruction->flow == FLOW_CALL)
            call(execution, instruction);
        else
            clobber(execution, instruction);
        break;
    default:
        write_result(execution, instruction, compute(execution, instruction));
    }
}
