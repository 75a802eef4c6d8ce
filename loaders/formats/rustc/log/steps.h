// A log's time lines in the terms that untangling needs: each pass name is a small number, a stage, and stages are
// numbered in the order in which a compiler passes through them.
#pragma once

#include "loaders/formats/rustc/units/build.h"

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

// What one compiler has printed so far, as far as that bears on what it prints next.

// Lines at one depth whose parent has not been printed yet.
typedef struct {
    float milliseconds;
    int32_t rss_start;
} Siblings;

// A zeroed track has printed nothing.
typedef struct {
    uint64_t seen[STAGE_LIMIT / 64];
    Siblings waiting[STAGE_DEPTHS];
    uint32_t first_step, last_step;
    int32_t rss, main_rss; // After its last line, and after the last of its main thread.
    StrId crate_hint;
    uint8_t position; // One more than the last ordered stage of the main thread.
    uint8_t depths;   // A bit for each depth that has siblings waiting.
    uint8_t marks;    // A bit for each telling stage that it has printed.
    bool started, after_parallel;
} CompilerTrack;

void track_advance(CompilerTrack *track, const Steps *steps, uint32_t step);

// False if the track cannot print that step: it has printed the pass before, or is known to be another crate.
bool track_admits(const CompilerTrack *track, const Steps *steps, uint32_t step);

// Sums the lines that would be the step's children, and says whether there are any.
bool track_children(const CompilerTrack *track, const Steps *steps, uint32_t step, Siblings *children);

// Equal for tracks that give all later lines about the same odds.
uint64_t track_hash(const CompilerTrack *track);
