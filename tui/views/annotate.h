// The Annotate page, for the views that open it at an instruction.
#pragma once

#include "tui/explorer/explorer.h"

// Opens the function over all its call paths. With an address of 0, the cursor is on its hottest line.
void annotate_open_at(Explorer *explorer, FunctionId function, uint64_t address);
