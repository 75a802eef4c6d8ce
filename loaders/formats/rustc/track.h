// What one compiler has printed so far, as far as that bears on what it prints next.
#pragma once

#include "loaders/formats/rustc/steps.h"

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
