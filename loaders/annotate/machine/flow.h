// The basic blocks of one function, and the ways between them.
#pragma once

#include "core/base/cursor.h"
#include "loaders/annotate/machine/instruction.h"

// The instructions [first, end).
typedef struct {
    uint32_t first, end;
    uint32_t next, taken; // The blocks that it falls into and jumps to, or NO_ID.
    bool switches;        // It ends in a jump through a table, so it may lead to any block that is a case.
    bool is_entry;
    uint32_t ways_in;     // Counting every table as one.
    uint32_t predecessor; // The block before it, if there is one way in and that is known. Otherwise NO_ID.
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

void flow_free(FlowGraph *graph);
