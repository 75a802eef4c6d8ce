// The commands, each a row of the table in tui/cli/command_table.c, and the steps that they share. A command returns
// the exit status.
#pragma once

#include "core/report/printer.h"
#include "tui/cli/options.h"

int run_default(const Options *options); // The explorer on a terminal, and otherwise a report.
int run_diff(const Options *options);
int run_explore(const Options *options);
int run_info(const Options *options);
int run_hot(const Options *options);
int run_tree(const Options *options);
int run_top(const Options *options);
int run_waits(const Options *options);
int run_symbols(const Options *options);
int run_annotate(const Options *options);
int run_types(const Options *options);
int run_crates(const Options *options);
int run_export(const Options *options);
int run_live(const Options *options);
int run_record(const Options *options);
int run_cargo(const Options *options);

// The explorer on a source, which it takes over. For a live one, the options' one file is the name to show.
struct ProfileSource;
int run_explore_source(const Options *options, struct ProfileSource *source, const char *notes);

// Loads the options' files, fetches debug files if --debuginfod asks, and runs their query. Load notes go to standard
// error. On failure it prints the reason and returns NULL.
Analysis *run_analysis(const Options *options, Detail detail);

// A printer for standard output.
Printer run_printer(const Options *options);

// True if standard output is a terminal and keys can be read from one.
bool run_is_interactive(void);

// Prints the `crates` report for `path`, whatever files the options name.
int crates_report(const Options *options, const char *path);

// Opens `path` as `perfwalk PATH` would, with the other options as they are.
int run_open(const Options *options, const char *path);

// Both print "perfwalk: ..." on standard error. run_fail returns EXIT_FAILED.
PRINTF_LIKE(1, 2) void run_say(const char *format, ...);
int run_fail(const Error *error);
