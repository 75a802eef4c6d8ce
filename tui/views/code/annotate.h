// The Annotate page, for the views that open it at an instruction.
#pragma once

#include "tui/explorer/explorer.h"

// Opens the function over all its call paths. The cursor goes to the address, or else to the line, or else to the
// hottest.
void annotate_open_at(Explorer *explorer, FunctionId function, uint64_t address, uint32_t line);
