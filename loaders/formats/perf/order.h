// Puts records in time order. A recorder drains one buffer for each CPU in turn, and marks the end of each round. A
// record can be older than others of the round before its own, but not than those of the round before that. So at each
// mark, all is final up to the latest time that had been seen at the previous mark. A zeroed RecordOrder is ready.
#pragma once

#include "loaders/formats/perf/records.h"

typedef struct {
    uint64_t time, sequence;
    const uint8_t *bytes; // For records_recall.
} OrderedRecord;

typedef VEC(OrderedRecord) OrderedRecords;

typedef struct {
    OrderedRecords held, scratch;
    bool unsorted;
    uint64_t latest, latest_at_mark;
    uint64_t final_to; // No record of this time or earlier is expected any more.
    size_t round_bytes;
} RecordOrder;

// Old files and `--threads` have no marks. A round ends at this size without one, which bounds what is held.
#define LONGEST_ROUND_BYTES (12u << 20)

// Times from here on are made up, as are those of `perf record --off-cpu`. Such a record keeps its place in the file.
#define FIRST_FALSE_TIME ((uint64_t)1 << 63)

static inline void order_end_round(RecordOrder *order) {
    order->final_to = order->latest_at_mark;
    order->latest_at_mark = order->latest;
    order->round_bytes = 0;
}

// To be called for every record, with 0 for one that has no time.
static inline void order_pass(RecordOrder *order, const PerfRecord *record, uint64_t time) {
    order->round_bytes += RECORD_HEADER_SIZE + record->body.size;
    if (time < FIRST_FALSE_TIME)
        order->latest = MAX(order->latest, time);
    if (record->type == RECORD_FINISHED_ROUND || order->round_bytes >= LONGEST_ROUND_BYTES)
        order_end_round(order);
}

static inline void order_hold(RecordOrder *order, const PerfRecord *record, uint64_t time) {
    time = time < FIRST_FALSE_TIME ? time : order->latest;
    order->unsorted |= order->held.count && time < vec_last(&order->held).time;
    vec_push(&order->held, (OrderedRecord){time, record->sequence, record->body.bytes - RECORD_HEADER_SIZE});
}

// Replaces `out` by the held records up to a time. Records of one time keep the order of the file.
void order_take(RecordOrder *order, uint64_t to, OrderedRecords *out);

// The lowest sequence number among the records, or UINT64_MAX.
uint64_t order_oldest(const OrderedRecords *records);

void order_free(RecordOrder *order);
