// The pool of threads behind parallel_for.
#include "core/base/str.h"
#include "core/base/thread.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 64,
    YIELDS_BEFORE_SLEEP = 400 // The next call often comes sooner than a sleeping core would wake, above all in a VM.
};

// One call of parallel_for.
typedef struct Batch {
    ParallelTask *task;
    void *context;
    size_t count;
    atomic_size_t next_index;
    size_t most_helpers, joined; // How many helpers may join, and how many have.
    atomic_size_t working;       // How many are still at it.
    pthread_cond_t finished;
    struct Batch *next;
} Batch;

// Helper threads are started when first needed, and then wait for work until the process ends.
static struct {
    pthread_mutex_t lock;
    pthread_cond_t wanted;
    Batch *batches;
    size_t helpers;
    atomic_size_t calls; // How many batches there have been.
} pool = {.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, .wanted = PTHREAD_COND_INITIALIZER};

size_t parallel_threads(void) {
    uint64_t count;
    if (!str_to_u64(str_from(getenv("PERFWALK_THREADS")), 10, &count)) {
        cpu_set_t allowed;
        count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (uint64_t)CPU_COUNT(&allowed) : MAX_THREADS;
    }
    return (size_t)MAX(1, MIN(count, MAX_THREADS));
}

static void work(Batch *batch, size_t thread) {
    for (size_t index = batch->next_index++; index < batch->count; index = batch->next_index++)
        batch->task(batch->context, index, thread);
}

static Batch *find_batch(void) {
    Batch *batch = pool.batches;
    while (batch && (batch->joined == batch->most_helpers || batch->next_index >= batch->count))
        batch = batch->next;
    return batch;
}

static Batch *wait_for_batch(void) {
    Batch *batch = find_batch();
    if (batch)
        return batch;
    size_t calls = pool.calls;
    pthread_mutex_unlock(&pool.lock);
    for (int i = 0; i < YIELDS_BEFORE_SLEEP && pool.calls == calls; i++)
        sched_yield();
    pthread_mutex_lock(&pool.lock);
    for (batch = find_batch(); !batch; batch = find_batch())
        pthread_cond_wait(&pool.wanted, &pool.lock);
    return batch;
}

static void *help(__attribute__((unused)) void *argument) {
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        Batch *batch = wait_for_batch();
        size_t thread = ++batch->joined;
        batch->working++;
        pthread_mutex_unlock(&pool.lock);
        work(batch, thread);
        pthread_mutex_lock(&pool.lock);
        if (--batch->working == 0)
            pthread_cond_signal(&batch->finished);
    }
    return NULL;
}

// If no more threads can be had, those that there are do all the work.
static void wake_helpers(Batch *batch) {
    pthread_cond_init(&batch->finished, NULL);
    pthread_mutex_lock(&pool.lock);
    batch->next = pool.batches;
    pool.batches = batch;
    for (pthread_t thread; pool.helpers < batch->most_helpers && thread_start(&thread, help, NULL); pool.helpers++)
        pthread_detach(thread);
    pthread_mutex_unlock(&pool.lock);
    pool.calls++;
    for (size_t i = 0; i < batch->most_helpers; i++)
        pthread_cond_signal(&pool.wanted);
}

static void wait_for_helpers(Batch *batch) {
    for (int i = 0; i < YIELDS_BEFORE_SLEEP && batch->working; i++)
        sched_yield();
    pthread_mutex_lock(&pool.lock);
    Batch **link = &pool.batches;
    while (*link != batch)
        link = &(*link)->next;
    *link = batch->next;
    while (batch->working)
        pthread_cond_wait(&batch->finished, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
    pthread_cond_destroy(&batch->finished);
}

void parallel_for(size_t count, ParallelTask *task, void *context) {
    size_t most_helpers = count > 1 ? MIN(count, parallel_threads()) - 1 : 0;
    Batch batch = {.task = task, .context = context, .count = count, .next_index = 1, .most_helpers = most_helpers};
    if (most_helpers)
        wake_helpers(&batch);
    if (count)
        task(context, 0, 0);
    work(&batch, 0);
    if (most_helpers)
        wait_for_helpers(&batch);
}
