// How far a long job has come, and the request to stop it. Any thread may read or write. Every function accepts NULL.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

// A zeroed Progress is ready.
typedef struct {
    _Atomic(const char *) phase; // A string literal such as "Reading samples", or NULL.
    _Atomic uint64_t done;
    _Atomic uint64_t total; // 0 where the end is not known; `done` then counts bytes.
    atomic_bool cancelled;
} Progress;

void progress_begin(Progress *progress, const char *phase, uint64_t total);

// Both return false once the job is cancelled. Call one every few milliseconds of work.
bool progress_set(Progress *progress, uint64_t done);
bool progress_add(Progress *progress, uint64_t amount);

void progress_cancel(Progress *progress);
bool progress_cancelled(const Progress *progress);
