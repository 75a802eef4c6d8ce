// The command that a recording launches: finding its program, starting it, and saying why it cannot run.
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

// The command waits before its exec, so that events can be opened on it, until it is released. Releasing does nothing
// where there is no command.
bool launch_hold(Process *command, ProcessPlan plan, Error *error);
bool launch_release(Process *command, const ProcessPlan *plan, Error *error);
