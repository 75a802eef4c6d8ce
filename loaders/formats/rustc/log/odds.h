// How likely it is that a time line comes from a given compiler, judged by what that compiler printed before.
//
// The clues are the order of passes, memory that continues from line to line, a parent's agreement with its children,
// and how long ago the compiler last spoke. The odds start from broad rules. They are then learnt from a first reading
// of the log itself, so they follow its compiler release and its machine, and no other build's figures are built in.
#pragma once

#include "loaders/formats/rustc/log/steps.h"

typedef struct Odds Odds;

#define COST_IMPOSSIBLE 1e6f

// Borrows the steps.
Odds *odds_new(const Steps *steps);

// The negative logarithm of the odds that the track prints that step next.
float odds_cost(const Odds *odds, const CompilerTrack *track, uint32_t step);

// Replaces what was learnt. `owners` has, for each of the first `count` steps, the first step of its compiler.
void odds_learn(Odds *odds, const uint32_t *owners, size_t count);

void odds_free(Odds *odds);
