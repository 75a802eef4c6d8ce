#include "core/base/progress.h"

void progress_begin(Progress *progress, const char *phase, uint64_t total) {
    if (!progress)
        return;
    atomic_store(&progress->done, 0);
    atomic_store(&progress->total, total);
    atomic_store(&progress->phase, phase);
}

bool progress_set(Progress *progress, uint64_t done) {
    if (progress)
        atomic_store_explicit(&progress->done, done, memory_order_relaxed);
    return !progress_cancelled(progress);
}

bool progress_add(Progress *progress, uint64_t amount) {
    if (progress)
        atomic_fetch_add_explicit(&progress->done, amount, memory_order_relaxed);
    return !progress_cancelled(progress);
}

void progress_cancel(Progress *progress) {
    if (progress)
        atomic_store(&progress->cancelled, true);
}

bool progress_cancelled(const Progress *progress) {
    return progress && progress->cancelled;
}
