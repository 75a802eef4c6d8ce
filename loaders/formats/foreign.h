// Files that people take for profiles, and that perfwalk does not read.
#pragma once

#include "loaders/input/input.h"

// If the input is one, says what it is and how to get a profile from it, and returns true.
bool foreign_explain(const Input *input, Error *error);
