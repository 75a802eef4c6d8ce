#include "core/base/parallel.h"

#include "core/base/str.h"
#include "core/base/thread.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 64
};

typedef struct {
    ParallelTask *task;
    void *context;
    size_t count;
    atomic_size_t next_index, next_thread;
} Crew;

size_t parallel_threads(void) {
    uint64_t count;
    if (!str_to_u64(str_from(getenv("PERFWALK_THREADS")), 10, &count)) {
        cpu_set_t allowed;
        count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (uint64_t)CPU_COUNT(&allowed) : MAX_THREADS;
    }
    return (size_t)MAX(1, MIN(count, MAX_THREADS));
}

static void *work(void *argument) {
    Crew *crew = argument;
    size_t thread = atomic_fetch_add(&crew->next_thread, 1);
    for (size_t index; (index = atomic_fetch_add(&crew->next_index, 1)) < crew->count;)
        crew->task(crew->context, index, thread);
    return NULL;
}

void parallel_for(size_t count, ParallelTask *task, void *context) {
    Crew crew = {.task = task, .context = context, .count = count};
    size_t wanted = count > 1 ? MIN(count, parallel_threads()) - 1 : 0, started = 0;
    pthread_t threads[MAX_THREADS];
    // If no more threads can be had, those that there are do all the work.
    while (started < wanted && thread_start(&threads[started], work, &crew))
        started++;
    work(&crew);
    while (started)
        pthread_join(threads[--started], NULL);
}
