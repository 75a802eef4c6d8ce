// Reads the files in the background, in two steps: names from symbol tables, so that the tree can be used, and then
// inline frames. Reading again is how names and stacks are repaired.
#pragma once

#include "tui/explorer/explorer.h"

void loading_start(Explorer *explorer);
void loading_collect(Explorer *explorer);

typedef enum {
    PROFILE_GROWN, // It has more samples.
    PROFILE_REFINED,
    PROFILE_REPAIRED
} ProfileNews;

// Retains a newer profile, and has it analysed.
void loading_show(Explorer *explorer, Profile *profile, ProfileNews news);

// To be called when a new analysis is on screen: tells what a repair achieved.
void loading_report(Explorer *explorer);

// Reads everything again, with the explorer's search paths as they are now.
void loading_rescan(Explorer *explorer);

// Serves ACTION_ADD_SYMBOLS and ACTION_RESCAN.
bool loading_act(Explorer *explorer, Action action);

// The workers must have ended.
void loading_free(Explorer *explorer);
