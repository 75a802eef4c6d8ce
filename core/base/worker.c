#include "core/base/worker.h"

#include "core/base/fatal.h"
#include "core/base/memory.h"
#include "core/base/thread.h"

#include <stdlib.h>
#include <unistd.h>

// A job without `run` is no job.
struct Worker {
    pthread_t thread;
    bool started;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int wake_fd;
    Progress progress;
    Job queued, finished;
    bool running, stopping;
};

static Job take(Job *slot) {
    Job job = *slot;
    *slot = (Job){0};
    return job;
}

static void discard(Job job) {
    if (job.run && job.discard)
        job.discard(job.data);
}

// Called, and returns, with the lock held.
static void run_queued(Worker *worker) {
    Job job = take(&worker->queued);
    progress_begin(&worker->progress, NULL, 0);
    atomic_store(&worker->progress.cancelled, false);
    worker->running = true;
    pthread_mutex_unlock(&worker->lock);
    job.run(job.data, &worker->progress);
    pthread_mutex_lock(&worker->lock);
    worker->running = false;
    if (progress_cancelled(&worker->progress)) {
        pthread_mutex_unlock(&worker->lock);
        discard(job);
        pthread_mutex_lock(&worker->lock);
    } else {
        worker->finished = job;
        // A full pipe will wake its reader anyway.
        (void)!write(worker->wake_fd, "", 1);
    }
}

static void *serve(void *argument) {
    Worker *worker = argument;
    pthread_mutex_lock(&worker->lock);
    while (!worker->stopping) {
        if (worker->queued.run)
            run_queued(worker);
        else
            pthread_cond_wait(&worker->changed, &worker->lock);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

static void start_thread(Worker *worker) {
    worker->started = thread_start(&worker->thread, serve, worker);
    if (!worker->started)
        fatal_exit("cannot start a thread; raise the limits on processes and memory (ulimit -u, ulimit -v)");
}

Worker *worker_new(int wake_fd) {
    Worker *worker = memory_zeroed(1, sizeof *worker);
    worker->wake_fd = wake_fd;
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->changed, NULL);
    return worker;
}

static void replace_jobs(Worker *worker, Job job, bool stopping) {
    pthread_mutex_lock(&worker->lock);
    Job queued = take(&worker->queued), finished = take(&worker->finished);
    progress_cancel(&worker->progress);
    worker->queued = job;
    worker->stopping = stopping;
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    discard(queued);
    discard(finished);
}

void worker_submit(Worker *worker, Job job) {
    if (!worker->started)
        start_thread(worker);
    replace_jobs(worker, job, false);
}

void worker_cancel(Worker *worker) {
    replace_jobs(worker, (Job){0}, false);
}

void *worker_collect(Worker *worker) {
    pthread_mutex_lock(&worker->lock);
    Job job = take(&worker->finished);
    pthread_mutex_unlock(&worker->lock);
    return job.data;
}

bool worker_busy(Worker *worker) {
    pthread_mutex_lock(&worker->lock);
    bool busy =
        worker->queued.run || worker->finished.run || (worker->running && !progress_cancelled(&worker->progress));
    pthread_mutex_unlock(&worker->lock);
    return busy;
}

const Progress *worker_progress(const Worker *worker) {
    return &worker->progress;
}

void worker_free(Worker *worker) {
    if (!worker)
        return;
    replace_jobs(worker, (Job){0}, true);
    if (worker->started)
        pthread_join(worker->thread, NULL);
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}
