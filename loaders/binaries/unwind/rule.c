#include "loaders/binaries/unwind/rule.h"

#include <dwarf.h>
#include <elf.h>
#include <stdlib.h>

enum {
    MAX_OPERATIONS = 128
};

static bool fits_offset(uint64_t value) {
    return (int64_t)value >= INT32_MIN && (int64_t)value <= INT32_MAX;
}

// An expression that is too long becomes an empty one, which fails.
static const Expression *keep_expression(const Dwarf_Op *operations, size_t count, Arena *arena) {
    Expression *expression = arena_alloc(arena, 1, sizeof *expression);
    if (count <= MAX_OPERATIONS) {
        Dwarf_Op *copy = arena_alloc(arena, count, sizeof *copy);
        memcpy(copy, operations, count * sizeof *copy);
        *expression = (Expression){copy, count};
    }
    return expression;
}

static const Save *keep_saves(const Save *saves, size_t count, Arena *arena) {
    return memcpy(arena_alloc(arena, count, sizeof *saves), saves, count * sizeof *saves);
}

static bool read_frame_address(Dwarf_Frame *frame, Rule *rule, Arena *arena) {
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_frame_cfa(frame, &operations, &count) != 0 || !count)
        return false;
    if (count == 1 && operations->atom == DW_OP_bregx && operations->number < REGISTER_COUNT &&
        fits_offset(operations->number2)) {
        rule->base = (uint8_t)operations->number;
        rule->offset = (int32_t)operations->number2;
    } else {
        rule->expression = keep_expression(operations, count, arena);
    }
    return true;
}

static Save reduce_save(const Dwarf_Op *operations, size_t count, Arena *arena) {
    bool from_frame = operations[0].atom == DW_OP_call_frame_cfa;
    if (from_frame && count == 1)
        return (Save){.kind = SAVE_IN_FRAME};
    if (from_frame && count == 2 && operations[1].atom == DW_OP_plus_uconst && fits_offset(operations[1].number))
        return (Save){.kind = SAVE_IN_FRAME, .offset = (int32_t)operations[1].number};
    if (count == 1 && operations[0].atom == DW_OP_regx)
        return (Save){.kind = SAVE_IN_REGISTER, .offset = (int32_t)MIN(operations[0].number, REGISTER_COUNT)};
    bool is_value = operations[count - 1].atom == DW_OP_stack_value;
    return (Save){.kind = is_value ? SAVE_IS_EXPRESSION : SAVE_AT_EXPRESSION,
                  .expression = keep_expression(operations, count - is_value, arena)};
}

typedef enum {
    COLUMN_SAVED,
    COLUMN_UNCHANGED,
    COLUMN_UNDEFINED,
    COLUMN_DAMAGED
} Column;

static Column read_column(Dwarf_Frame *frame, int column, Save *save, Arena *arena) {
    Dwarf_Op room[3], *operations;
    size_t count;
    if (dwarf_frame_register(frame, column, room, &operations, &count) != 0)
        return COLUMN_DAMAGED;
    if (!count)
        return operations ? COLUMN_UNDEFINED : COLUMN_UNCHANGED;
    *save = reduce_save(operations, count, arena);
    return COLUMN_SAVED;
}

static bool is_frame_address(const Save *save) {
    return save->kind == SAVE_IS_EXPRESSION && save->expression->count == 1 &&
           save->expression->operations->atom == DW_OP_call_frame_cfa;
}

static void mark_if_usual(Rule *rule) {
    uint64_t restored = 0;
    int64_t lowest = 0;
    for (size_t i = 0; i < rule->save_count; i++) {
        if (rule->expression || rule->saves[i].kind != SAVE_IN_FRAME ||
            rule->saves[i].offset > -(int32_t)sizeof(uint64_t))
            return;
        lowest = MIN(lowest, rule->saves[i].offset);
        restored |= (uint64_t)1 << rule->saves[i].target;
    }
    rule->span = (uint32_t)-lowest;
    rule->restored = restored;
}

// libdw's defaults leave x86-64's rbx undefined, so a preserved register that is not saved is taken to be unchanged.
static Rule reduce_frame(const Machine *machine, Dwarf_Frame *frame, Arena *arena) {
    bool interrupted = false;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &interrupted);
    if (return_column < 0 || return_column >= REGISTER_COUNT)
        return (Rule){0};
    Save saves[REGISTER_COUNT] = {{.kind = SAVE_IN_REGISTER, .offset = return_column}};
    Column column = read_column(frame, return_column, &saves[0], arena);
    if (column == COLUMN_UNDEFINED)
        return (Rule){.kind = RULE_ROOT};
    Rule rule = {.kind = interrupted ? RULE_INTERRUPTED : RULE_CALLED, .save_count = 1};
    if (column == COLUMN_DAMAGED || !read_frame_address(frame, &rule, arena))
        return (Rule){0};
    saves[0].target = machine->program_counter;
    for (uint8_t number = 0; number < machine->program_counter; number++) {
        Save *save = &saves[rule.save_count];
        bool wanted = interrupted || machine->preserved >> number & 1 || number == machine->stack_pointer;
        if (!wanted || read_column(frame, number, save, arena) != COLUMN_SAVED)
            continue;
        save->target = number;
        if (number != machine->stack_pointer || !is_frame_address(save))
            rule.save_count++;
    }
    rule.saves = keep_saves(saves, rule.save_count, arena);
    mark_if_usual(&rule);
    return rule;
}

Rule rule_from_cfi(const Machine *machine, Dwarf_CFI *cfi, uint64_t address, Arena *arena) {
    Dwarf_Frame *frame = NULL;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return (Rule){0};
    Rule rule = reduce_frame(machine, frame, arena);
    free(frame);
    return rule;
}

Rule rule_for_entry(const Machine *machine, int32_t pushed) {
    static const Save on_stack = {X86_RIP, SAVE_IN_FRAME, -8, NULL}, in_link = {ARM_PC, SAVE_IN_REGISTER, ARM_LR, NULL};
    bool x86 = machine->elf_machine == EM_X86_64;
    return (Rule){RULE_CALLED, machine->stack_pointer, 1, pushed + (x86 ? 8 : 0), .saves = x86 ? &on_stack : &in_link};
}

// The registers lie in a struct sigcontext: x86-64's in an order of its own, aarch64's by number.
Rule rule_for_signal_return(const Machine *machine, Arena *arena) {
    static const uint8_t x86_order[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};
    enum {
        X86_REGISTERS_AT = 40,
        ARM_REGISTERS_AT = 312
    };
    bool x86 = machine->elf_machine == EM_X86_64;
    uint8_t count = (uint8_t)(machine->program_counter + 1);
    Save *saves = arena_alloc(arena, count, sizeof *saves);
    for (uint8_t i = 0; i < count; i++)
        saves[i] = (Save){x86 ? x86_order[i] : i, SAVE_IN_FRAME, 8 * i, NULL};
    return (Rule){RULE_INTERRUPTED, machine->stack_pointer, count, x86 ? X86_REGISTERS_AT : ARM_REGISTERS_AT,
                  .saves = saves};
}

unsigned rule_link_register(const Machine *machine, const Rule *rule) {
    for (size_t i = 0; i < rule->save_count; i++)
        if (rule->saves[i].target == machine->program_counter && rule->saves[i].kind == SAVE_IN_REGISTER)
            return (unsigned)rule->saves[i].offset;
    return REGISTER_COUNT;
}

static inline Outcome read_register(const Registers *registers, uint64_t number, uint64_t *value) {
    if (!registers_know(registers, number))
        return OUTCOME_FAILED;
    *value = registers->value[number];
    return OUTCOME_DONE;
}

static inline Outcome restore(const Machine *machine, const Save *save, const Registers *registers,
                              const StackCopy *stack, uint64_t frame, uint64_t *value) {
    if (save->kind == SAVE_IN_REGISTER)
        return read_register(registers, (uint64_t)save->offset, value);
    uint64_t address = frame + (uint64_t)save->offset;
    if (save->expression) {
        Outcome outcome = expression_evaluate(*save->expression, registers, stack, frame, &address);
        *value = address;
        if (outcome != OUTCOME_DONE || save->kind == SAVE_IS_EXPRESSION)
            return outcome;
    }
    if (stack_copy_read(stack, address, value))
        return OUTCOME_DONE;
    // Compilers do not describe an epilogue's pops. A slot below the stack pointer has been popped into its register.
    if (address < stack->start && save->target != machine->program_counter)
        return read_register(registers, save->target, value);
    return OUTCOME_NOT_COPIED;
}

// One check of bounds serves all the saves.
static inline bool apply_usual(const Machine *machine, const Rule *rule, const StackCopy *stack, Registers *registers) {
    uint64_t frame = registers->value[rule->base] + (uint64_t)rule->offset, end = frame - stack->start;
    if (!rule->span || !registers_know(registers, rule->base) || end < rule->span || end > stack->bytes.size ||
        cursor_swaps(&stack->bytes))
        return false;
    registers->value[machine->stack_pointer] = frame;
    const uint8_t *top = stack->bytes.bytes + end;
    for (const Save *save = rule->saves, *last = save + rule->save_count; save < last; save++)
        memcpy(&registers->value[save->target], top + save->offset, sizeof(uint64_t));
    registers->known = (registers->known & machine->preserved) | rule->restored | (uint64_t)1 << machine->stack_pointer;
    return true;
}

static Outcome apply_any(const Machine *machine, const Rule *rule, const StackCopy *stack, Registers *registers) {
    uint64_t frame = 0, values[REGISTER_COUNT];
    Outcome outcome = rule->expression ? expression_evaluate(*rule->expression, registers, stack, 0, &frame)
                                       : read_register(registers, rule->base, &frame);
    if (outcome != OUTCOME_DONE)
        return outcome;
    frame += (uint64_t)rule->offset;

    uint64_t known = (registers->known & machine->preserved) | (uint64_t)1 << machine->stack_pointer;
    for (size_t i = 0; i < rule->save_count; i++) {
        const Save *save = &rule->saves[i];
        values[i] = 0;
        outcome = restore(machine, save, registers, stack, frame, &values[i]);
        if (outcome != OUTCOME_DONE &&
            (save->target == machine->program_counter || save->target == machine->stack_pointer))
            return outcome;
        known = (known & ~((uint64_t)1 << save->target)) | (uint64_t)(outcome == OUTCOME_DONE) << save->target;
    }
    registers->value[machine->stack_pointer] = frame;
    for (size_t i = 0; i < rule->save_count; i++)
        registers->value[rule->saves[i].target] = values[i];
    registers->known = known;
    return OUTCOME_DONE;
}

Outcome rule_apply(const Machine *machine, const Rule *rule, const StackCopy *stack, Registers *registers) {
    return apply_usual(machine, rule, stack, registers) ? OUTCOME_DONE : apply_any(machine, rule, stack, registers);
}
