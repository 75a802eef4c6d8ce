// Gives a key to whoever should have it: a dialog, the view on screen, or the part of the explorer that serves it.
#pragma once

#include "tui/explorer/explorer.h"

void dispatch_key(Explorer *explorer, const Key *key);
