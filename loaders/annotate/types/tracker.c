#include "loaders/annotate/types/tracker.h"

#include "loaders/annotate/types/execute.h"

#include <dwarf.h>

enum {
    MOST_SWEEPS = 200 // Real functions settle in about ten.
};

// What is known at the start of a block.
typedef struct {
    MachineState machine;
    bool reached, changed;
    bool settled; // It takes nothing from blocks that the entry does not lead to.
} Start;

typedef struct {
    const Routine *routine;
    Progress *progress;
    Objects objects;
    Execution execution;
    MachineState leaving; // At the end of the block that is running.
    Start *starts;
    Start switching; // What holds at every jump through a table.
} Tracker;

static Untyped reason_without_access(const Instruction *instruction) {
    Operation operation = instruction->operation;
    bool calls = instruction->flow == FLOW_CALL || instruction->flow == FLOW_RETURN || operation == OPERATION_PUSH ||
                 operation == OPERATION_POP || operation == OPERATION_LEAVE;
    return calls ? UNTYPED_CALL : UNTYPED_NOT_MEMORY;
}

static DataAccess *all_untyped(const Routine *routine, Untyped reason) {
    DataAccess *accesses = memory_alloc(routine->instructions.count, sizeof *accesses);
    for (size_t i = 0; i < routine->instructions.count; i++) {
        const Instruction *instruction = &routine->instructions.items[i];
        // A call through the linker's table reads memory, but none of the program's data.
        bool touches = instruction_accesses_memory(instruction) &&
                       !(instruction->flow != FLOW_NEXT && instruction->memory.base == REGISTER_IP);
        accesses[i] = (DataAccess){.reason = reason, .field = "", .variable = ""};
        if (!touches && reason != UNTYPED_ARCHITECTURE)
            accesses[i].reason = instruction->memory.reads ? UNTYPED_CALL : reason_without_access(instruction);
    }
    return accesses;
}

static void merge(Start *start, const MachineState *machine, bool only_way, Types *types) {
    if (only_way || !start->reached) {
        machine_assign(&start->machine, machine);
        start->changed = start->reached = true;
    } else if (machine_join(&start->machine, machine, types)) {
        start->changed = true;
    }
}

// Each way in learns of the block's variables before the join, so that a pointer that moves on by one element in a loop
// meets its typed first value.
static void flow_into(Tracker *tracker, const MachineState *from, uint32_t id) {
    if (id == NO_ID || tracker->starts[id].settled)
        return;
    const Block *block = &tracker->routine->graph.blocks.items[id];
    machine_assign(&tracker->execution.machine, from);
    execute_arrive(&tracker->execution, block->first, true);
    merge(&tracker->starts[id], &tracker->execution.machine, block->predecessor != NO_ID, tracker->objects.types);
}

// The type of the value that a temporary holds, or is given.
static Pointee temporary_content(const Tracker *tracker, const Instruction *instruction, Value address) {
    const MachineState *machine = &tracker->execution.machine;
    Operand source = instruction->source;
    const Value *held = instruction->memory.reads ? machine_load(machine, address, instruction->memory.size) : NULL;
    if (instruction->operation == OPERATION_MOVE && source.kind == OPERAND_REGISTER && source.number < REGISTER_COUNT)
        held = &machine->registers[source.number];
    Value value = execute_recall_type(&tracker->execution, held ? *held : value_unknown(0));
    Types *types = tracker->objects.types;
    if (value.type == NO_TYPE && value.pointee.type != NO_TYPE && !value.pointee.offset && !value.pointee.presumed)
        value.type = types_pointer_to(types, value.pointee.type);
    const Type *type = types_get(types, value.type);
    if (type->size != (value.half ? 2u : 1u) * instruction->memory.size || type->kind == TYPE_ARRAY)
        return (Pointee){0};
    return (Pointee){.type = value.type, .offset = value.half == 2 ? instruction->memory.size : 0};
}

static void describe(const Tracker *tracker, uint32_t at, DataAccess *access) {
    const Instruction *instruction = &tracker->routine->instructions.items[at];
    Types *types = tracker->objects.types;
    uint16_t size = instruction->memory.size;
    Value address = machine_address(&tracker->execution.machine, &instruction->memory);
    StrBuf path = {0};
    uint64_t temporary = 0;
    Target target = objects_find(&tracker->objects, &tracker->execution.machine, at, address, size, &path);
    if (target.reason == UNTYPED_TEMPORARY && !address.stride) {
        Field field = field_find(types, temporary_content(tracker, instruction, address), size, &path);
        if (field.verdict == FIELD_FOUND) {
            target = (Target){UNTYPED_NONE, field, "(temporary)"};
            temporary = hash_mix(hash_u64(tracker->routine->entry), (uint64_t)address.offset);
        }
    }
    if (instruction->memory.thread_local && target.reason != UNTYPED_NONE)
        target.reason = UNTYPED_THREAD_LOCAL;
    *access = (DataAccess){target.reason,
                           target.field.type,
                           target.field.offset,
                           types_keep(types, strbuf_str(&path)),
                           types_keep(types, str_from(target.variable)),
                           temporary};
    strbuf_free(&path);
}

// `accesses` is NULL until what is known has settled.
static void run_block(Tracker *tracker, uint32_t id, DataAccess *accesses) {
    const Block *block = &tracker->routine->graph.blocks.items[id];
    machine_assign(&tracker->execution.machine, &tracker->starts[id].machine);
    machine_give_origins(&tracker->execution.machine,
                         (uint32_t)tracker->routine->instructions.count + 1 + id * REGISTER_COUNT);
    for (uint32_t at = block->first; at < block->end; at++) {
        execute_arrive(&tracker->execution, at, at == block->first);
        if (accesses && untyped_is_access(accesses[at].reason))
            describe(tracker, at, &accesses[at]);
        execute_instruction(&tracker->execution);
    }
}

static void pass_on(Tracker *tracker, const Block *block) {
    machine_assign(&tracker->leaving, &tracker->execution.machine);
    flow_into(tracker, &tracker->leaving, block->next);
    flow_into(tracker, &tracker->leaving, block->taken);
    if (block->switches)
        merge(&tracker->switching, &tracker->leaving, false, tracker->objects.types);
}

// Returns whether any block had to run.
static bool sweep(Tracker *tracker) {
    const FlowGraph *graph = &tracker->routine->graph;
    bool ran = false;
    for (uint32_t id = 0; id < graph->blocks.count && !progress_cancelled(tracker->progress); id++) {
        if (!tracker->starts[id].changed)
            continue;
        tracker->starts[id].changed = false;
        run_block(tracker, id, NULL);
        pass_on(tracker, &graph->blocks.items[id]);
        ran = true;
    }
    for (size_t i = 0; tracker->switching.changed && i < graph->cases.count; i++)
        flow_into(tracker, &tracker->switching.machine, graph->cases.items[i]);
    tracker->switching.changed = false;
    return ran;
}

static bool settle(Tracker *tracker) {
    for (unsigned sweeps = 0; sweep(tracker); sweeps++)
        if (sweeps == MOST_SWEEPS)
            return false;
    for (size_t id = 0; id < tracker->routine->graph.blocks.count; id++)
        tracker->starts[id].settled = tracker->starts[id].reached;
    return !progress_cancelled(tracker->progress);
}

static void start_at(Tracker *tracker, uint32_t id, Value stack_pointer) {
    MachineState machine = machine_new(stack_pointer);
    flow_into(tracker, &machine, id);
}

// First from the entry, where the return address lies on the stack; then from the landing pads of exceptions, which
// nothing leads to.
static bool follow_flow(Tracker *tracker) {
    const FlowGraph *graph = &tracker->routine->graph;
    for (uint32_t id = 0; id < graph->blocks.count; id++)
        if (graph->blocks.items[id].is_entry)
            start_at(tracker, id, value_at(BASE_FRAME, -8));
    if (!settle(tracker))
        return false;
    for (uint32_t id = 0; id < graph->blocks.count; id++)
        if (!graph->blocks.items[id].ways_in)
            start_at(tracker, id, value_at(BASE_REALIGNED, 0));
    return settle(tracker);
}

static void track(const Routine *routine, Types *types, Dwarf_Die *function, Progress *progress, DataAccess *accesses) {
    size_t count = routine->graph.blocks.count;
    Tracker tracker = {.routine = routine, .progress = progress, .objects = objects_read(routine, types, function)};
    tracker.starts = memory_zeroed(count, sizeof *tracker.starts);
    tracker.execution.objects = &tracker.objects;
    tracker.execution.hindsight = memory_zeroed(routine->instructions.count, sizeof(Pointee));
    bool settled = follow_flow(&tracker);
    for (uint32_t id = 0; id < count; id++) {
        if (settled && tracker.starts[id].reached && !progress_cancelled(progress))
            run_block(&tracker, id, accesses);
        machine_free(&tracker.starts[id].machine);
    }
    machine_free(&tracker.switching.machine);
    machine_free(&tracker.leaving);
    machine_free(&tracker.execution.machine);
    free(tracker.execution.hindsight);
    idmap_free(&tracker.execution.type_of_origin);
    free(tracker.starts);
    objects_free(&tracker.objects);
}

DataAccess *tracker_run(const Routine *routine, Types *types, Progress *progress) {
    if (!routine_has_operands(routine->image))
        return all_untyped(routine, UNTYPED_ARCHITECTURE);
    DebugIndex *index = image_debug_index(routine->image);
    Dwarf_Die unit, function;
    if (!index || !debug_index_unit(index, routine->entry, &unit))
        return all_untyped(routine, image_is_windows(routine->image) ? UNTYPED_PDB : UNTYPED_NO_DEBUG_INFO);
    if (dwarf_srclang(&unit) == DW_LANG_Mips_Assembler) // As every assembler calls its language.
        return all_untyped(routine, UNTYPED_ASSEMBLY);
    uint8_t kind;
    if (dwarf_cu_info(unit.cu, NULL, &kind, NULL, NULL, NULL, NULL, NULL) == 0 && kind == DW_UT_skeleton)
        return all_untyped(routine, UNTYPED_SPLIT);
    if (!debug_index_function(index, routine->entry, &function) || !debug_index_has_variables(index, &function))
        return all_untyped(routine, UNTYPED_LINES_ONLY);
    DataAccess *accesses = all_untyped(routine, UNTYPED_OPTIMISED_OUT);
    track(routine, types, &function, progress, accesses);
    return accesses;
}
