// Tells the code that a person wrote from what a compiler or a generator did, where debug info alone cannot.
#pragma once

#include "loaders/binaries/dwarf/debug_info.h"

// Completes the traits of the frames of `count` addresses, from their source files where those are at hand. Where a
// function mixes generated code with the lines of a grammar, the part that is not its own becomes an inlined frame.
void authorship_add(DebugFrames *frames, size_t count, Arena *arena);
