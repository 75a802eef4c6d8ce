// The keys that fold libraries, and that correct whose code a function is.
#pragma once

#include "tui/explorer/explorer.h"

bool owner_keys_act(Explorer *explorer, Action action);
