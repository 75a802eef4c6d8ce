#include "loaders/annotate/machine/flow.h"

enum {
    MARK_LEADER = 1 << 0,
    MARK_CASE = 1 << 1,
    SWITCH_REACH = 8,          // How far before a jump its target is worked out.
    MOST_TABLE_ROWS = 1 << 20, // Read for one function.
};

static uint32_t instruction_starting_at(const Instructions *instructions, uint64_t address) {
    uint32_t found = instructions_find(instructions, address);
    return found != NO_ID && instructions->items[found].address == address ? found : NO_ID;
}

// A switch takes its target from an indexed table, or adds an entry to the table's address. A tail call does neither.
static bool is_switch(const Instructions *instructions, size_t index) {
    const Instruction *jump = &instructions->items[index];
    if (jump->flow != FLOW_JUMP || jump->target)
        return false;
    if (jump->memory.reads)
        return jump->memory.index != REGISTER_NONE;
    if (jump->destination.kind != OPERAND_REGISTER || jump->destination.number >= REGISTER_COUNT)
        return false;
    for (size_t back = 1; back <= MIN(index, SWITCH_REACH); back++) {
        const Instruction *before = jump - back;
        if (before->written & 1u << jump->destination.number)
            return before->operation == OPERATION_ADD || (before->memory.reads && before->memory.scale == 8);
    }
    return false;
}

// A table has no length. It ends at the first row that leads to no instruction of the function.
static void mark_table(const Instructions *instructions, Cursor table, uint64_t address, bool relative, uint8_t *marks,
                       size_t *rows) {
    while (++*rows <= MOST_TABLE_ROWS) {
        uint64_t target = relative ? address + (uint64_t)(int32_t)cursor_u32(&table) : cursor_u64(&table);
        uint32_t found = table.failed ? NO_ID : instruction_starting_at(instructions, target);
        if (found == NO_ID)
            return;
        marks[found] |= MARK_LEADER | MARK_CASE;
    }
}

static void mark_cases(const Instructions *instructions, ImageReader *read, void *context, uint8_t *marks) {
    size_t rows = 0;
    for (size_t i = 0; i < instructions->count; i++) {
        const Instruction *instruction = &instructions->items[i];
        const MemoryOperand *memory = &instruction->memory;
        uint64_t address = (uint64_t)memory->displacement;
        bool relative = instruction->operation == OPERATION_ADDRESS && memory->base == REGISTER_IP;
        if (relative || (memory->reads && memory->base == REGISTER_NONE && memory->scale == 8))
            mark_table(instructions, read(context, address), address, relative, marks, &rows);
    }
}

static bool falls_through(const Instructions *instructions, size_t index) {
    const Instruction *instruction = &instructions->items[index];
    Flow flow = instruction->flow;
    if (flow == FLOW_JUMP || flow == FLOW_RETURN || flow == FLOW_STOP || instruction->never_returns)
        return false;
    return index + 1 < instructions->count && instruction->address + instruction->length == instruction[1].address;
}

static uint32_t jump_target(const Instructions *instructions, const Instruction *instruction) {
    bool jumps = (instruction->flow == FLOW_BRANCH || instruction->flow == FLOW_JUMP) && instruction->target;
    return jumps ? instruction_starting_at(instructions, instruction->target) : NO_ID;
}

// Returns whether there is a switch.
static bool mark_leaders(const Instructions *instructions, uint8_t *marks) {
    bool switches = false;
    marks[0] |= MARK_LEADER;
    for (size_t i = 0; i < instructions->count; i++) {
        const Instruction *instruction = &instructions->items[i];
        uint32_t target = jump_target(instructions, instruction);
        if (target != NO_ID)
            marks[target] |= MARK_LEADER;
        if (instruction->flow == FLOW_BRANCH || !falls_through(instructions, i))
            marks[i + 1] |= MARK_LEADER;
        switches = switches || is_switch(instructions, i);
    }
    return switches;
}

static void cut_blocks(FlowGraph *graph, size_t count, const uint8_t *marks) {
    for (uint32_t i = 0; i < count; i++) {
        if (marks[i] & MARK_CASE)
            vec_push(&graph->cases, (uint32_t)graph->blocks.count);
        if (i == 0 || marks[i] & MARK_LEADER) {
            Block block = {.first = i, .next = NO_ID, .taken = NO_ID, .predecessor = NO_ID};
            block.ways_in = marks[i] & MARK_CASE ? 1 : 0;
            vec_push(&graph->blocks, block);
        }
        vec_last(&graph->blocks).end = i + 1;
        graph->block_of[i] = (uint32_t)graph->blocks.count - 1;
    }
}

static void add_way_in(FlowGraph *graph, uint32_t from, uint32_t to) {
    Block *block = &graph->blocks.items[to];
    block->predecessor = block->ways_in++ ? NO_ID : from;
}

static void link_jumps(FlowGraph *graph, const Instructions *instructions) {
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        Block *block = &graph->blocks.items[id];
        uint32_t target = jump_target(instructions, &instructions->items[block->end - 1]);
        block->switches = is_switch(instructions, block->end - 1);
        if (target != NO_ID) {
            block->taken = graph->block_of[target];
            add_way_in(graph, id, block->taken);
        }
    }
}

// Alignment after a jump or a return never runs, and so is no way into the block after it.
static bool is_padding(const Instructions *instructions, const Block *block) {
    for (uint32_t i = block->first; i < block->end; i++)
        if (instructions->items[i].operation != OPERATION_NOTHING)
            return false;
    return block->ways_in == 0;
}

static void link_falls(FlowGraph *graph, const Instructions *instructions) {
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        Block *block = &graph->blocks.items[id];
        if (falls_through(instructions, block->end - 1) && !is_padding(instructions, block)) {
            block->next = id + 1;
            add_way_in(graph, id, block->next);
        }
    }
}

FlowGraph flow_build(const Instructions *instructions, uint64_t entry, ImageReader *read, void *context) {
    FlowGraph graph = {.block_of = ids_new(instructions->count)};
    uint8_t *marks = memory_zeroed(instructions->count + 1, 1);
    uint32_t first = instruction_starting_at(instructions, entry);
    if (first != NO_ID)
        marks[first] |= MARK_LEADER;
    if (mark_leaders(instructions, marks))
        mark_cases(instructions, read, context, marks);
    cut_blocks(&graph, instructions->count, marks);
    free(marks);
    if (first != NO_ID && graph.blocks.items) {
        Block *block = &graph.blocks.items[graph.block_of[first]];
        block->is_entry = true;
        block->ways_in++;
    }
    link_jumps(&graph, instructions);
    link_falls(&graph, instructions);
    return graph;
}

void flow_free(FlowGraph *graph) {
    vec_free(&graph->blocks);
    vec_free(&graph->cases);
    free(graph->block_of);
    graph->block_of = NULL;
}
