// How a recording ends: the signals that end it in good order, and the end of the command that it launched. A command
// that has been asked to end gets all the time that it takes, and only a further Ctrl-C hurries it.
#pragma once

#include "core/base/process.h"
#include "loaders/system/procfs.h"

// From now on SIGINT, SIGTERM and SIGHUP, which end a recording, and SIGUSR1 and SIGUSR2, which do not, are only noted.
// Under nohup, a hang-up stays ignored.
void ending_catch_signals(void);

// Undoes that, and forgets them.
void ending_release_signals(void);

// The first that ends a recording, or 0. It also cancels the Progress, and writes a byte to the descriptor if one is
// set.
int ending_signal(void);
Progress *ending_progress(void);
void ending_set_wake_fd(int fd);

// A zeroed Ending has no command.
typedef struct {
    Process process;
    const char *name;
    PidList children; // Those that the recording knows of, which may have lost their parents.

    // Private.
    pid_t witness;
    pid_t run;    // The command or, if that is repeated, the run that was last asked to end.
    int asked_by; // The signal that it was last sent to end it, or 0.
    bool insists; // That was our own wish, so nothing of the command is to be left.
    uint64_t asked_at;
    PidList family; // What there was of it then.
    PidList told;   // Those that have been sent the signal.
    PidList deaf;   // Those that ignored it then.
    bool is_announced;
    int interrupts_seen;
} Ending;

// To be called before a command is launched in our own process group, where it gets the group's signals with us.
void ending_watch_group(Ending *ending);

// The command is to get the signals that were meant for it, unless it has had them already. The first passes on those
// that do not end a recording, and the second all.
void ending_relay(const Ending *ending);
void ending_pass_on(Ending *ending);

// Sends SIGTERM of our own accord.
void ending_ask(Ending *ending);

// Waits for the command and for those that were asked with it, and says so if that takes a while. Returns false if
// `milliseconds` pass first; -1 is no limit.
bool ending_wait(Ending *ending, int milliseconds);

// Adds a sentence on the children that still run, if there are any.
void ending_describe_survivors(const Ending *ending, StrBuf *out);

// Releases it. A command that still runs is left running.
void ending_free(Ending *ending);
