// The switches that change how the profile is read: event, top level, inline frames, units, names, mouse.
#pragma once

#include "tui/explorer/explorer.h"

bool setting_keys_act(Explorer *explorer, Action action);

// Serves ACTION_PAUSE and ACTION_WINDOW, which leave the view following the hot path.
bool setting_keys_act_on_growth(Explorer *explorer, Action action);
