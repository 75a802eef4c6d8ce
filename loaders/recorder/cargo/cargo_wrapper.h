// perfwalk as cargo's RUSTC_WRAPPER. It turns on pass timing for one compiler, records the time lines, and passes on
// everything else as it comes.
//
// Cargo has no wrapper for build scripts. So in the scratch target directory a compiled script is moved aside, and a
// `#!` line takes its place, by which this program runs and times it. Elsewhere, the times of cargo's files serve.
//
// `perfwalk cargo` makes a scratch folder, and in it a link to this program under the name CARGO_WRAPPER_NAME, by which
// the wrapper knows its role and finds the folder. Programs that the build runs can still use perfwalk as usual.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CARGO_WRAPPER_NAME "perfwalk-rustc-wrapper"
#define CARGO_WRAPPER_RECORD "record.jsonl" // In the folder; wrappers append to it.
#define CARGO_WRAPPER_TARGET "target"       // In the folder.
#define CARGO_WRAPPER_ITEMS "items"         // In the folder, if items are to be recorded: a folder for self-profiles.
#define CARGO_WRAPPER_ORIGIN "origin"       // In the folder: clock_now as the build began.
#define CARGO_WRAPPER_INNER "inner-wrapper" // In the folder: the name of the user's own wrapper, if any.

bool cargo_wrapper_requested(int argc, char **argv);

// Returns the compiler's exit status, or dies of the signal that it died of.
int cargo_wrapper_main(int argc, char **argv);

// Removes the folder and all in it, as far as that can be done.
void cargo_wrapper_remove_folder(const char *path);
