// The `crates` report: a Rust build's units, slowest first.
#pragma once

#include "tui/cli/options.h"

// Prints it for `path`, whatever files the options name. Returns the exit status.
int crates_report(const Options *options, const char *path);
