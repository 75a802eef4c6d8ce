// Searching, by pattern or for unresolved frames. The search runs in the background, and the view on screen is then
// led from match to match, costliest first.
#pragma once

#include "tui/explorer/explorer.h"

void search_keys_start(Explorer *explorer);
void search_keys_collect(Explorer *explorer);

// To be called when a new analysis is on screen, which must not happen while a search runs.
void search_keys_refresh(Explorer *explorer);

// Goes to the unresolved frames of one diagnosis, or of all with NO_ID.
void search_keys_unresolved(Explorer *explorer, DiagnosisId diagnosis);

// True while a pattern is being typed. The analysis must stay, so that the view can be put back as it was.
bool search_keys_is_open(const Explorer *explorer);

// Serves the actions of searching, and ACTION_BACK while there are matches to forget.
bool search_keys_act(Explorer *explorer, Action action);

void search_keys_free(Explorer *explorer);
