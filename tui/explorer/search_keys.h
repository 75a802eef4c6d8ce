// Searching, by pattern or for unresolved frames. The search runs in the background, and the view on screen is then
// led from match to match, costliest first.
#pragma once

#include "tui/explorer/explorer.h"

void finding_start(Explorer *explorer);
void finding_collect(Explorer *explorer);

// To be called when a new analysis is on screen, which must not happen while a search runs.
void finding_refresh(Explorer *explorer);

// Goes to the unresolved frames of one diagnosis, or of all with NO_ID.
void finding_unresolved(Explorer *explorer, DiagnosisId diagnosis);

// True while a pattern is being typed. The analysis must stay, so that the view can be put back as it was.
bool finding_is_open(const Explorer *explorer);

// Serves the actions of searching, and ACTION_BACK while there are matches to forget.
bool finding_act(Explorer *explorer, Action action);

void finding_free(Explorer *explorer);
