// A log's time lines in the terms that untangling needs: each pass name is a small number, a stage, and stages are
// numbered in the order in which a compiler passes through them.
#pragma once

#include "loaders/formats/rustc/build.h"

// The last stage stands for all names beyond the limit.
#define STAGE_LIMIT 192
#define STAGE_DEPTHS 5
#define STAGE_MARKS 4

typedef struct {
    float share;  // Of the invocations that print it. Short passes are left out of a log.
    bool ordered; // Otherwise it can come at any point.
    uint8_t mark; // Below STAGE_MARKS; not 0 if printing it changes what a compiler prints later.
    bool ends;    // A compiler prints nothing after it.
    bool repeats, parallel, is_total;
} PassStage;

typedef struct {
    float milliseconds;
    int32_t rss_start, rss_end; // In the log's finest unit: megabytes or pages. 0 if not given.
    StrId crate_hint;
    uint8_t stage, depth;
} Step;

typedef struct {
    Step *steps; // One for each line.
    size_t count;
    PassStage stages[STAGE_LIMIT];
    unsigned stage_count;
    unsigned codegen_stage; // Parallel stages can come in place of this one, or later.
    int32_t least_rss;      // About what a compiler starts with.
    float resolution;       // Of times, in milliseconds.
    bool rounded;
} Steps;

// Released with steps_free.
Steps *steps_new(const Pass *passes, size_t count);
void steps_free(Steps *steps);
