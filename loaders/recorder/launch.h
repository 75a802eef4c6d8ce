// The command that a recording launches: finding its program, saying why it cannot run, and ending it.
#pragma once

#include "core/base/error.h"
#include "core/base/process.h"

// The file that the name stands for on PATH, to be released with free(); or NULL if there is no such program.
char *launch_find(Str name);

// Adds the first bytes of a file that starts with #!, after those two. Returns false for any other file.
bool launch_read_script(const char *path, StrBuf *text);

// The program that a script's #! line names, seen through `env`.
Str launch_interpreter(Str script);

// Fails, with the cause and its cure, if the program is missing, may not be run, or names a missing interpreter.
bool launch_check(const char *name, Error *error);

// Explains the errno of an exec that failed although launch_check passed. Returns false.
bool launch_explain(const char *name, int failure, Error *error);

// True if the program runs as another user or group. The kernel ends a recording at such an exec.
bool launch_changes_user(const char *name);

// Does not wait for the process, so its pid stays its own.
bool launch_has_ended(const Process *process);

// Gives the command `patience` milliseconds to end by itself, then sends SIGTERM to it and its descendants, and
// SIGKILL if that is ignored for seconds. Returns its wait status.
int launch_end(Process *process, int patience);
