// The words by which profiles name their units, such as "ms", "seconds" and "kB", in any case.
#pragma once

#include "core/model/recording.h"

typedef struct {
    Unit unit;
    double scale; // From the word's unit to ours.
} ScaledUnit;

// An unknown word counts events. Each of unit_name's words gives its own unit.
ScaledUnit unit_words_parse(Str word);
