// Sums the weights of equal stacks before they become samples, so that memory follows the distinct stacks.
// A zeroed tally is empty and ready.
#pragma once

#include "core/model/builder.h"

typedef struct {
    StackId stack;
    ThreadId thread;
    double weight;
    uint64_t samples, calls;
} StackSum;

typedef struct {
    VEC(StackSum) rows;
    IdMap index;
} StackSums;

// A row without weight and calls is dropped.
void stack_sums_add(StackSums *tally, StackSum row);

// Adds a weight that is itself a number of samples.
void tally_add_count(StackSums *tally, StackId stack, ThreadId thread, double count);

// The nearest whole number, held within what a count can be.
uint64_t tally_round(double count);

void stack_sums_emit(const StackSums *tally, Builder *builder, EventId event);
void stack_sums_free(StackSums *tally);
