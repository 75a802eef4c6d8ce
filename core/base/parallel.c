// The pool of threads behind parallel_for.
#include "core/base/str.h"
#include "core/base/thread.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 64,
    YIELDS_BEFORE_SLEEP = 400 // Steps follow each other faster than a sleeping core wakes, most of all in a VM.
};

// One call of parallel_for.
typedef struct Crew {
    ParallelTask *task;
    void *context;
    size_t count;
    atomic_size_t next_index;
    size_t places, joined; // Of helpers: how many may join, and how many have.
    atomic_size_t working; // How many are still at it.
    pthread_cond_t finished;
    struct Crew *next;
} Crew;

// Helper threads are started when first needed, and then wait for work until the process ends.
static struct {
    pthread_mutex_t lock;
    pthread_cond_t wanted;
    Crew *crews;
    size_t helpers;
    atomic_size_t calls; // How many crews there have been.
} pool = {.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, .wanted = PTHREAD_COND_INITIALIZER};

size_t parallel_threads(void) {
    uint64_t count;
    if (!str_to_u64(str_from(getenv("PERFWALK_THREADS")), 10, &count)) {
        cpu_set_t allowed;
        count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (uint64_t)CPU_COUNT(&allowed) : MAX_THREADS;
    }
    return (size_t)MAX(1, MIN(count, MAX_THREADS));
}

static void work(Crew *crew, size_t thread) {
    for (size_t index; (index = atomic_fetch_add(&crew->next_index, 1)) < crew->count;)
        crew->task(crew->context, index, thread);
}

static Crew *find_crew(void) {
    Crew *crew = pool.crews;
    while (crew && (crew->joined == crew->places || crew->next_index >= crew->count))
        crew = crew->next;
    return crew;
}

static Crew *wait_for_crew(void) {
    Crew *crew = find_crew();
    if (crew)
        return crew;
    size_t calls = pool.calls;
    pthread_mutex_unlock(&pool.lock);
    for (int i = 0; i < YIELDS_BEFORE_SLEEP && pool.calls == calls; i++)
        sched_yield();
    pthread_mutex_lock(&pool.lock);
    while (!(crew = find_crew()))
        pthread_cond_wait(&pool.wanted, &pool.lock);
    return crew;
}

static void *help(__attribute__((unused)) void *argument) {
    pthread_mutex_lock(&pool.lock);
    for (Crew *crew; (crew = wait_for_crew());) {
        size_t thread = ++crew->joined;
        crew->working++;
        pthread_mutex_unlock(&pool.lock);
        work(crew, thread);
        pthread_mutex_lock(&pool.lock);
        if (--crew->working == 0)
            pthread_cond_signal(&crew->finished);
    }
    return NULL;
}

// If no more threads can be had, those that there are do all the work.
static void call_helpers(Crew *crew) {
    pthread_cond_init(&crew->finished, NULL);
    pthread_mutex_lock(&pool.lock);
    crew->next = pool.crews;
    pool.crews = crew;
    for (pthread_t thread; pool.helpers < crew->places && thread_start(&thread, help, NULL); pool.helpers++)
        pthread_detach(thread);
    pthread_mutex_unlock(&pool.lock);
    pool.calls++;
    for (size_t i = 0; i < crew->places; i++)
        pthread_cond_signal(&pool.wanted);
}

static void dismiss_helpers(Crew *crew) {
    for (int i = 0; i < YIELDS_BEFORE_SLEEP && crew->working; i++)
        sched_yield();
    pthread_mutex_lock(&pool.lock);
    Crew **link = &pool.crews;
    while (*link != crew)
        link = &(*link)->next;
    *link = crew->next;
    while (crew->working)
        pthread_cond_wait(&crew->finished, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
    pthread_cond_destroy(&crew->finished);
}

void parallel_for(size_t count, ParallelTask *task, void *context) {
    size_t places = count > 1 ? MIN(count, parallel_threads()) - 1 : 0;
    Crew crew = {.task = task, .context = context, .count = count, .next_index = 1, .places = places};
    if (places)
        call_helpers(&crew);
    if (count)
        task(context, 0, 0);
    work(&crew, 0);
    if (places)
        dismiss_helpers(&crew);
}
