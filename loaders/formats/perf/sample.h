// The fields of a sample record, and the trailer of the kernel's other records.
#pragma once

#include "loaders/formats/perf/records.h"

enum {
    REGISTERS_NONE,
    REGISTERS_32_BIT,
    REGISTERS_64_BIT
};

// The cursors borrow from the record, and are empty for a field that is absent.
typedef struct {
    uint32_t attr;          // An index of the file's attrs.
    uint32_t pid, tid, cpu; // NO_ID if not recorded.
    uint16_t misc;
    uint64_t ip, time, period;
    MemoryAccess access;
    uint64_t register_abi;
    Cursor counters; // See sample_next_counter.
    Cursor chain, raw, branches, registers;
    Cursor stack; // Only the valid part.
} PerfSample;

typedef struct {
    uint64_t id, value;
} PerfCounter;

typedef struct {
    uint32_t attr, pid, tid, cpu; // NO_ID if unknown.
    uint64_t time;
} PerfTrailer;

// Returns false if the record is malformed or belongs to no event.
bool sample_parse(const PerfFile *file, const PerfRecord *record, PerfSample *sample);

// Quick ways to a record's time, for a file that is timed. They give 0 if there is none.
uint64_t sample_peek_time(const PerfFile *file, const PerfRecord *record);
uint64_t sample_trailer_time(const PerfFile *file, const PerfRecord *record);

// Takes the next value off a sample's `counters`.
bool sample_next_counter(const PerfAttr *attr, Cursor *counters, PerfCounter *counter);

// Takes the trailer, if records have one, off the end of the body.
PerfTrailer sample_take_trailer(const PerfFile *file, Cursor *body);

static inline CpuMode sample_mode(const PerfSample *sample) {
    return (CpuMode)(sample->misc & MISC_MODE_MASK);
}
