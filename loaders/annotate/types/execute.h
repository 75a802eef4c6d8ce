// Runs instructions on what is known of the machine, following types through moves, loads, arithmetic and calls.
#pragma once

#include "loaders/annotate/types/objects.h"

typedef struct {
    const Objects *objects;
    MachineState machine; // Before the instruction `at`.
    uint32_t at;
    // For each instruction, where its result was later said to point, in the same block. A variable often begins a
    // few instructions after its value is first used.
    Pointee *hindsight;
    IdMap type_of_origin; // Of the variable or field in which a value of that origin was stored.
    // Compilers copy pairs of words through vector registers. These are followed within a block.
    Value vectors[VECTOR_COUNT][VECTOR_WORDS];
    uint32_t known_vectors; // A bit for each.
} Execution;

// Takes in what DWARF says of the registers at an instruction. `all` is as for objects_bind.
void execute_arrive(Execution *execution, uint32_t at, bool all);

// Gives a value the type of a place in which it was or will be stored, if there is one.
Value execute_recall_type(const Execution *execution, Value value);

// Runs the instruction that was arrived at.
void execute_instruction(Execution *execution);
