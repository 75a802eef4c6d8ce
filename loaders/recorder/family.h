// The processes that the recorded ones start, as their records tell: which of them still run, and which the kernel
// stopped recording. Unlike /proc, this also knows a child whose parent has gone. A zeroed Family is ready.
#pragma once

#include "core/base/hash.h"
#include "loaders/formats/perf/records.h"
#include "loaders/system/procfs.h"

typedef struct {
    VEC(struct FamilyMember) members;
    IdMap member_of_pid;
    IdVec ended, ended_before; // Members whose end was seen in this round, and in the one before.
    size_t settled;            // Members that can be dropped.
    bool has_lost_records;
    StrBuf unrecorded; // The names of the programs that the kernel stopped recording, each ended by a NUL.
} Family;

// Takes any of the kernel's records but a sample, in any order within a round.
void family_see(Family *family, const PerfRecord *record, uint64_t time);

// What a round's records mean is known when the next has ended. This adds a line to `gaps` for each program that is
// newly known to run unrecorded.
void family_end_round(Family *family, StrBuf *gaps);

// Adds the processes that began during the recording and still run.
void family_running(const Family *family, PidList *list);

void family_free(Family *family);
