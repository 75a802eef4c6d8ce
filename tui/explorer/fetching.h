// Fetches missing symbols in the background, and reads the profile again as they arrive. Nothing is fetched unless the
// user asks: on the command line, or by the key.
#pragma once

#include "tui/explorer/explorer.h"

void fetching_start(Explorer *explorer);
void fetching_collect(Explorer *explorer);

// A line that offers a download for this diagnosis and names the server, or NULL if none could help. It lasts until the
// next call.
const char *fetching_hint(const Explorer *explorer, DiagnosisId diagnosis);

// Serves ACTION_FETCH: fetches all that is missing, the selected function's module first, or cancels.
bool fetching_act(Explorer *explorer, Action action);

// The workers must have ended.
void fetching_free(Explorer *explorer);
