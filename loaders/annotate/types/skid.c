#include "loaders/annotate/types/skid.h"

enum {
    MANY_SAMPLES = 20, // Fewer are no evidence.
    STANDS_OUT = 2     // Times the samples of any instruction that is comparable.
};

// The ways into a block.
typedef struct {
    uint32_t quick;  // Those that end in a plain jump or in padding, which never wait.
    uint32_t unused; // The others that end in no access, and whose block shows no sign of having run.
    uint32_t access; // An access to memory that one of them ends in, or NO_ID.
} Ways;

Skid skid_make(const Routine *routine, const DataAccess *accesses) {
    return (Skid){routine, accesses, memory_zeroed(routine->instructions.count, sizeof(uint64_t)), NULL};
}

void skid_count(Skid *skid, uint64_t address, uint64_t samples) {
    uint32_t index = instructions_find(&skid->routine->instructions, address);
    if (index != NO_ID)
        skid->samples[index] += samples;
}

static const Instruction *instruction_at(const Skid *skid, uint32_t index) {
    return &skid->routine->instructions.items[index];
}

// A comparison and the branch after it run as one, so no interrupt falls between them.
static uint32_t last_to_run(const Skid *skid, const Block *block) {
    uint32_t last = block->end - 1;
    bool fused = last > block->first && instruction_at(skid, last)->flow == FLOW_BRANCH &&
                 instruction_at(skid, last - 1)->operation == OPERATION_COMPARE;
    return fused ? last - 1 : last;
}

// The samples of a block that makes a call may all be in the callee.
static bool may_have_run(const Skid *skid, const Block *block) {
    for (uint32_t at = block->first; at < block->end; at++)
        if (skid->samples[at] || instruction_at(skid, at)->flow == FLOW_CALL)
            return true;
    return false;
}

static void add_way(const Skid *skid, const Block *from, Ways *ways) {
    uint32_t last = last_to_run(skid, from);
    const Instruction *instruction = instruction_at(skid, last);
    if ((instruction->flow == FLOW_JUMP && instruction->target) || instruction->operation == OPERATION_NOTHING)
        ways->quick++;
    else if (instruction_accesses_memory(instruction))
        ways->access = last;
    else if (!may_have_run(skid, from))
        ways->unused++;
}

static Ways *find_ways(const Skid *skid) {
    const FlowGraph *graph = &skid->routine->graph;
    Ways *ways = memory_alloc(graph->blocks.count, sizeof *ways);
    for (size_t id = 0; id < graph->blocks.count; id++)
        ways[id] = (Ways){.access = NO_ID};
    for (size_t id = 0; id < graph->blocks.count; id++) {
        const Block *from = &graph->blocks.items[id];
        if (from->next != NO_ID)
            add_way(skid, from, &ways[from->next]);
        if (from->taken != NO_ID)
            add_way(skid, from, &ways[from->taken]);
    }
    return ways;
}

static Credit blame(const Skid *skid, uint32_t index) {
    if (instruction_at(skid, index)->flow == FLOW_CALL)
        return (Credit){NO_ID, UNTYPED_CALL, false};
    return (Credit){index, skid->accesses[index].reason, false};
}

// A precise event would not help code that has no variables.
static Credit blame_any(const Skid *skid, uint32_t access) {
    Untyped reason = skid->accesses[access].reason;
    return (Credit){NO_ID, untyped_lacks_variables(reason) ? reason : UNTYPED_SKID, false};
}

static Credit credit_first(const Skid *skid, const Block *block, Ways ways) {
    // Where no function is known, decoding begins at the sample, which is no sign that a call led there.
    if (!skid->routine->is_bounded && block->first == 0)
        return (Credit){NO_ID, UNTYPED_SKID, false};
    if (block->predecessor != NO_ID)
        return blame(skid, last_to_run(skid, &skid->routine->graph.blocks.items[block->predecessor]));
    if (ways.access == NO_ID)
        return (Credit){NO_ID, block->is_entry ? UNTYPED_CALL : UNTYPED_NOT_MEMORY, false};
    uint32_t ruled_out = ways.quick + (skid->samples[block->first] >= MANY_SAMPLES ? ways.unused : 0);
    return block->ways_in - ruled_out == 1 ? blame(skid, ways.access) : blame_any(skid, ways.access);
}

static bool takes_one_cycle(const Instruction *instruction) {
    const Operation operation = instruction->operation;
    return !instruction_accesses_memory(instruction) &&
           (operation == OPERATION_NOTHING || operation == OPERATION_MOVE || operation == OPERATION_ADDRESS ||
            operation == OPERATION_ADD || operation == OPERATION_SUBTRACT || operation == OPERATION_AND);
}

// A store to the stack that waits does so for the stores before it.
static bool may_stall_itself(const Instruction *instruction) {
    const MemoryOperand *memory = &instruction->memory;
    return memory->writes && memory->base != REGISTER_SP && memory->base != REGISTER_BP;
}

// A store cannot start while the queue of stores is full or its page is missing, and an interrupt then lands on it.
// That shows where it has far more samples than the block's arithmetic, yet follows an instruction that cannot be slow.
static void credit_stalled_stores(Skid *skid, const Block *block) {
    uint64_t arithmetic = 0;
    for (uint32_t at = block->first + 1; at < block->end; at++)
        if (!may_stall_itself(instruction_at(skid, at)) && !instruction_accesses_memory(instruction_at(skid, at - 1)))
            arithmetic = MAX(arithmetic, skid->samples[at]);
    for (uint32_t at = block->first + 1; at < block->end; at++)
        if (may_stall_itself(instruction_at(skid, at)) && takes_one_cycle(instruction_at(skid, at - 1)) &&
            skid->samples[at] >= MAX(MANY_SAMPLES, STANDS_OUT * arithmetic))
            skid->late[at] = blame(skid, at);
}

static void credit_all(Skid *skid) {
    const FlowGraph *graph = &skid->routine->graph;
    Ways *ways = find_ways(skid);
    skid->late = memory_alloc(skid->routine->instructions.count, sizeof *skid->late);
    for (size_t id = 0; id < graph->blocks.count; id++) {
        const Block *block = &graph->blocks.items[id];
        skid->late[block->first] = credit_first(skid, block, ways[id]);
        for (uint32_t at = block->first + 1; at < block->end; at++)
            skid->late[at] = blame(skid, at - 1);
        credit_stalled_stores(skid, block);
    }
    free(ways);
}

Credit skid_credit(Skid *skid, const Analysis *analysis, const Hit *hit, uint32_t sampled) {
    bool exact = analysis_event(analysis)->flags & EVENT_EXACT_IP ||
                 analysis_recording(analysis)->locations.items[hit->location].flags & LOCATION_EXACT_IP;
    if (exact || !skid->routine->graph.blocks.count)
        return (Credit){sampled, skid->accesses[sampled].reason, exact};
    if (!skid->late)
        credit_all(skid);
    return skid->late[sampled];
}

void skid_free(Skid *skid) {
    free(skid->samples);
    free(skid->late);
}

const char *skid_caveat(const Event *event) {
    if (event->flags & EVENT_TIMER)
        return "Data costs are estimates: most timer samples count for the instruction before.";
    return "Data costs are rough estimates: this event's samples can land several instructions late. Add :pp to it.";
}
