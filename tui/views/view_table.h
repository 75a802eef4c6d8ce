// The table of views.
#pragma once

#include "tui/explorer/view.h"

extern const View *const view_table[VIEW_COUNT];
