// A background thread that runs one job at a time, where the newest request wins. All functions are for the owner's
// thread.
#pragma once

#include "core/base/progress.h"

typedef struct Worker Worker;

typedef struct {
    void (*run)(void *data, Progress *progress); // On the worker's thread.
    void (*discard)(void *data);                 // Releases a job that will never be collected. On either thread.
    void *data;
} Job;

// A byte is written to `wake_fd`, which must be non-blocking, whenever a job can be collected.
Worker *worker_new(int wake_fd);

// Cancels and discards every earlier job, then queues this one. The first job starts the thread.
void worker_submit(Worker *worker, Job job);

// Cancels and discards every job.
void worker_cancel(Worker *worker);

// The data of the newest job once it has ended, now the caller's; otherwise NULL.
void *worker_collect(Worker *worker);

// True from worker_submit until the job is collected or cancelled.
bool worker_busy(Worker *worker);
const Progress *worker_progress(const Worker *worker);

// Cancels, and waits for the running job to notice.
void worker_free(Worker *worker);
