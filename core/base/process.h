// The one way to start a child process. No shell is involved, and any thread may use it. The child starts with no
// signal blocked or caught, and inherits the descriptors that are not close-on-exec.
#pragma once

#include "core/base/progress.h"
#include "core/base/str.h"

#include <sys/types.h>

// What one of the child's standard streams is connected to.
typedef struct {
    enum {
        STREAM_INHERITED,
        STREAM_NULL,
        STREAM_PIPE, // Our end is in the Process.
        STREAM_FD    // The descriptor `fd`, which stays the caller's.
    } kind;
    int fd;
} ProcessStream;

#define PROCESS_NULL ((ProcessStream){STREAM_NULL, -1})
#define PROCESS_PIPE ((ProcessStream){STREAM_PIPE, -1})
#define PROCESS_FD(descriptor) ((ProcessStream){STREAM_FD, descriptor})

// All but `arguments` may be zero.
typedef struct {
    const char *const *arguments;   // NULL-terminated. The first is looked for on PATH.
    const char *const *environment; // NULL-terminated changes to ours: "NAME=value" sets, and "NAME" unsets.
    const char *directory;
    ProcessStream input, output, errors;
    int death_signal; // Sent to the child when the thread that started it ends.
    bool own_session; // It has no terminal, so it gets no Ctrl-C. process_kill then ends its children too.
    bool held;        // It exists, but runs the program only at process_release.
    // Above 1, the child runs the program so many times in turn, and ends as the last run did. It stops at a run that
    // fails, and when the group gets a signal that ends a program. Each run reads a file on standard input afresh.
    unsigned repeats;
} ProcessPlan;

typedef struct {
    pid_t pid;                 // 0 once it has been waited for.
    int input, output, errors; // Our ends of its pipes, or -1. A caller that closes one sets it to -1.
    int gate;                  // Private: releases a held child, and brings the errno of a failed start.
    bool own_session;
    struct Repetition *repetition; // Private: memory that is shared with a child that repeats, or NULL.
} Process;

// To be called before any signal's action is changed. Children then ignore just the signals that our parent had us
// ignore, as they would without us.
void process_note_ignored_signals(void);

// These two return false with errno set if the program cannot be run. Nothing is then left to wait for.
bool process_start(Process *process, const ProcessPlan *plan);
bool process_release(Process *process);

// The pid of the program itself, which is the one to send signals to. Between two runs it is 0.
pid_t process_current_run(const Process *process);

// How many runs have begun. Valid until the process is waited for.
unsigned process_count_runs(const Process *process);

// No run begins after this, but for one that process_current_run gives from now on.
void process_stop_repeating(const Process *process);

// Does not wait for the process, so its pid stays its own. `status`, which may be NULL, gets the wait status.
bool process_has_ended(const Process *process, int *status);

// Closes the pipes, waits for the end, and returns the status as waitpid gives it.
int process_wait(Process *process);

// Sends SIGKILL, and waits.
void process_kill(Process *process);

// Runs the program to its end, and returns its wait status; or -1 with errno set if it cannot be run, or was killed
// because the job was cancelled (ECANCELED). Each buffer that is not NULL takes that stream, whatever the plan says.
int process_run(const ProcessPlan *plan, StrBuf *output, StrBuf *errors, Progress *progress);

// A wait status as a shell reports it: the exit status, or 128 plus the signal.
int process_exit_status(int wait_status);
