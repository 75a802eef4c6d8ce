#include "loaders/formats/perf/order.h"

#include "core/base/sorted.h"

static const OrderedRecord *end_of_run(const OrderedRecord *record, const OrderedRecord *end) {
    while (record < end && ++record < end && record[-1].time <= record->time)
        continue;
    return record;
}

static OrderedRecord *merge(const OrderedRecord *left, const OrderedRecord *middle, const OrderedRecord *end,
                            OrderedRecord *out) {
    const OrderedRecord *right = middle;
    while (left < middle && right < end)
        *out++ = right->time < left->time ? *right++ : *left++;
    out = mempcpy(out, left, (size_t)(middle - left) * sizeof *out);
    return mempcpy(out, right, (size_t)(end - right) * sizeof *out);
}

static void swap(OrderedRecords *a, OrderedRecords *b) {
    OrderedRecords kept = *a;
    *a = *b;
    *b = kept;
}

// Each buffer's records come as a run that is in order already, so neighbouring runs are merged until one is left.
static void sort_held(RecordOrder *order) {
    while (order->unsorted) {
        vec_reserve(&order->scratch, order->held.count);
        OrderedRecord *out = order->scratch.items;
        size_t merges = 0;
        for (const OrderedRecord *run = order->held.items, *end = run + order->held.count; run < end; merges++) {
            const OrderedRecord *second = end_of_run(run, end), *after = end_of_run(second, end);
            out = merge(run, second, after, out);
            run = after;
        }
        order->scratch.count = order->held.count;
        swap(&order->held, &order->scratch);
        order->unsorted = merges > 1;
    }
}

void order_take(RecordOrder *order, uint64_t to, OrderedRecords *out) {
    sort_held(order);
    swap(&order->held, out);
    size_t count = sorted_rank(out->count, i, out->items[i].time <= to);
    order->held.count = 0;
    for (size_t i = count; i < out->count; i++)
        vec_push(&order->held, out->items[i]);
    out->count = count;
}

uint64_t order_oldest(const OrderedRecords *records) {
    uint64_t oldest = UINT64_MAX;
    for (size_t i = 0; i < records->count; i++)
        oldest = MIN(oldest, records->items[i].sequence);
    return oldest;
}

void order_free(RecordOrder *order) {
    vec_free(&order->held);
    vec_free(&order->scratch);
}
