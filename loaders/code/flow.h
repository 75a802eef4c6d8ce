// The basic blocks of one function, and which instruction a late sample is to blame on.
#pragma once

#include "core/base/cursor.h"
#include "loaders/code/instruction.h"

// The instructions [first, end).
typedef struct {
    uint32_t first, end;
    uint32_t next, taken; // The blocks that it falls into and jumps to, or NO_ID.
    bool switches;        // It ends in a jump through a table, so it may lead to any block that is a case.
    bool is_entry;
    uint32_t ways_in;     // Counting every table as one.
    uint32_t predecessor; // The block before it, if there is one way in and that is known. Otherwise NO_ID.
    uint32_t slow_ways;   // Those that do not end in a plain jump or in padding, which never wait.
    uint32_t access;      // An access to memory that one of them ends in, or NO_ID.
    bool has_samples;     // See flow_mark_sampled.
} Block;

typedef struct {
    VEC(Block) blocks;
    uint32_t *block_of; // For each instruction.
    IdVec cases;
} FlowGraph;

// Gives the bytes of the image from `address` to the end of their section; none if there are none.
typedef Cursor ImageReader(void *context, uint64_t address);

// There must be an instruction. Jump tables are read through `read`.
FlowGraph flow_build(const Instructions *instructions, uint64_t entry, ImageReader *read, void *context);

typedef enum {
    BLAME_ONE,           // The instruction is known.
    BLAME_CALL,          // A call or a return came just before.
    BLAME_ANY_OF_PLAIN,  // Several instructions lead here, and none of them accesses memory.
    BLAME_ANY_OF_ACCESS, // Several lead here, and one or more do.
} Blame;

// Says that a sample was taken at an address, if that is in the function. All come before the first flow_blame.
void flow_mark_sampled(FlowGraph *graph, const Instructions *instructions, uint64_t address);

// An interrupt is taken once the slow instruction has ended, so the sampled one is its successor. This steps back.
// Where there are many `samples`, a way in through a block that has none is taken not to have been used.
Blame flow_blame(const FlowGraph *graph, const Instructions *instructions, uint32_t sampled, uint64_t samples,
                 uint32_t *blamed);

void flow_free(FlowGraph *graph);
