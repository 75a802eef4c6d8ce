#include "loaders/formats/common/stack_sums.h"

#define MAX_COUNT 0x1p53

void stack_sums_add(StackSums *tally, StackSum row) {
    if (row.weight <= 0 && !row.calls)
        return;
    uint32_t id = idmap_intern(&tally->index, hash_pair(row.thread, row.stack), (uint32_t)tally->rows.count);
    if (id == tally->rows.count) {
        vec_push(&tally->rows, row);
        return;
    }
    StackSum *sum = &tally->rows.items[id];
    sum->weight += row.weight;
    sum->samples += row.samples;
    sum->calls += row.calls;
}

uint64_t tally_round(double count) {
    return count > 0 ? (uint64_t)(MIN(count, MAX_COUNT) + 0.5) : 0;
}

void tally_add_count(StackSums *tally, StackId stack, ThreadId thread, double count) {
    stack_sums_add(tally, (StackSum){stack, thread, count, MAX(tally_round(count), 1), 0});
}

void stack_sums_emit(const StackSums *tally, Builder *builder, EventId event) {
    for (size_t i = 0; i < tally->rows.count; i++) {
        const StackSum *row = &tally->rows.items[i];
        Sample sample = {.stack = row->stack, .thread = row->thread, .weight = row->weight};
        sample.merged = row->samples;
        sample.calls = row->calls;
        builder_sample(builder, event, &sample);
    }
}

void stack_sums_free(StackSums *tally) {
    vec_free(&tally->rows);
    idmap_free(&tally->index);
}
