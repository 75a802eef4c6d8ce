// Values that change over time, such as the name of each thread. A zeroed History is ready.
#pragma once

#include "core/base/hash.h"

// The times from `first` to `last`, both included.
typedef struct {
    uint64_t first, last;
} Interval;

static inline bool interval_holds(Interval interval, uint64_t time) {
    return time >= interval.first && time <= interval.last;
}

typedef struct {
    IdMap track_of_key;
    VEC(struct HistoryTrack) tracks;
} History;

// The times of one key must not fall.
void history_set(History *history, uint32_t key, uint64_t time, uint32_t value);

// These give 0 for a key that has no value.
uint32_t history_latest(const History *history, uint32_t key);
// Narrows `valid` to the times that have the same answer.
uint32_t history_at(const History *history, uint32_t key, uint64_t time, Interval *valid);

void history_free(History *history);
