// Downloads by debuginfod, one after another in the background. Nothing is fetched unless the user asks.
#pragma once

#include "tui/explorer/explorer.h"

void fetching_start(Explorer *explorer);
void fetching_collect(Explorer *explorer);

// Fetches for every module that a download could help, costliest first.
void fetching_all(Explorer *explorer);

// Fetches for the module of a diagnosis, or cancels the downloads that are under way.
void fetching_toggle(Explorer *explorer, DiagnosisId diagnosis);

// A line that offers a download for this diagnosis, or NULL if none could help.
const char *fetching_hint(const Explorer *explorer, DiagnosisId diagnosis);

// Serves ACTION_FETCH for the selected function.
bool fetching_act(Explorer *explorer, Action action);

// The workers must have ended.
void fetching_free(Explorer *explorer);
