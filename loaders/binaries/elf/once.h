// Work that is done by the first thread to need it, while the others wait. A zeroed Once is ready.
//
//     if (once_begin(&once)) {
//         ...
//         once_end(&once);
//     }
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
    atomic_bool done;
    pthread_mutex_t lock;
} Once;

static inline bool once_done(const Once *once) {
    return atomic_load_explicit(&once->done, memory_order_acquire);
}

static inline bool once_begin(Once *once) {
    if (once_done(once))
        return false;
    pthread_mutex_lock(&once->lock);
    if (!once_done(once))
        return true;
    pthread_mutex_unlock(&once->lock);
    return false;
}

static inline void once_end(Once *once) {
    atomic_store_explicit(&once->done, true, memory_order_release);
    pthread_mutex_unlock(&once->lock);
}
