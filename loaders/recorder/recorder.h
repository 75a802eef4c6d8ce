// perfwalk's own recorder. It samples a command that it launches, running processes, or the whole machine, and gives
// perf's records, which perf_writer.h turns into a file or a stream. It never stops or signals a process, and
// prints nothing. One thread at a time may use it.
//
//     recorder_start; then recorder_wait and recorder_drain until recorder_has_ended; recorder_stop; recorder_free
#pragma once

#include "core/base/error.h"
#include "core/base/process.h"
#include "loaders/recorder/events.h"

enum {
    RECORDER_FREQUENCY = 999
};

// What to record. All that it points to must outlive the recorder.
typedef struct {
    PidList pids; // To attach to, with the threads and children that they start from now on.
    bool whole_machine;
    // Its arguments may be NULL. Beside `pids` or `whole_machine`, it only decides when the recording ends.
    ProcessPlan command;
    unsigned frequency; // Samples for each second of CPU time; 0 for RECORDER_FREQUENCY.
    bool no_waits;      // Only CPU time, and no wall-time.
    bool keeps_files;   // The records go to a file, so recorder_finish will be called.
} RecorderPlan;

typedef struct Recorder Recorder;

// Starts the plan's command, if it has one, as `command`, which is the caller's to end and to wait for. On failure the
// error names the obstacle and its cure, and the command has not run.
Recorder *recorder_start(const RecorderPlan *plan, Process *command, Error *error);

// All events, and that of CPU time, with their counts of samples and losses so far.
const Events *recorder_events(const Recorder *recorder);
const RecordedEvent *recorder_cpu_event(const Recorder *recorder);

// Takes the next thing that the user should know, to be released with free(); or NULL. There may be some after
// recorder_start, and more after recorder_stop and recorder_finish.
char *recorder_take_note(Recorder *recorder);

// What the recording misses, as the text of FEATURE_GAPS. Any drain may add to it.
Str recorder_gaps(const Recorder *recorder);

// Adds the processes that a recorded command has started, directly or not, and that still run.
void recorder_children(const Recorder *recorder, PidList *list);

// Returns when a drain is due, the command ends or a signal arrives, and after `milliseconds` at the latest. A
// caller that sleeps instead may lose samples, since a buffer can fill in 30 ms.
void recorder_wait(Recorder *recorder, int milliseconds);

// Adds the records that have arrived, and the mark that ends a round. Never blocks.
void recorder_drain(Recorder *recorder, StrBuf *out);

// From now on gives one in `divisor` samples of CPU time, each weighing that much more.
void recorder_thin(Recorder *recorder, uint32_t divisor);

// True once the command has ended, or all the processes that it attached to.
bool recorder_has_ended(const Recorder *recorder);

// Ends the sampling and adds the last records.
void recorder_stop(Recorder *recorder, StrBuf *out);

// After recorder_stop: completes what the probes keep beside the records, and adds to the features, which are indexed
// by number.
void recorder_finish(Recorder *recorder, StrBuf *features);

// Accepts NULL.
void recorder_free(Recorder *recorder);
