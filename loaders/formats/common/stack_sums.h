// Sums the weights of equal stacks before they become samples, so that memory follows the distinct stacks.
// A zeroed tally is empty and ready.
#pragma once

#include "core/model/builder.h"

typedef struct {
    StackId stack;
    ThreadId thread;
    double weight;
    uint64_t samples, calls;
} TallyRow;

typedef struct {
    VEC(TallyRow) rows;
    IdMap index;
} Tally;

// A row without weight and calls is dropped.
void tally_add(Tally *tally, TallyRow row);

// Adds a weight that is itself a number of samples.
void tally_add_count(Tally *tally, StackId stack, ThreadId thread, double count);

// The nearest whole number, held within what a count can be.
uint64_t tally_round(double count);

void tally_emit(const Tally *tally, Builder *builder, EventId event);
void tally_free(Tally *tally);
