// Gets missing symbols, from a place that the user names or from servers, and has the profile read again with them.
// Nothing is downloaded unless the user asks: on the command line, or by the key.
#pragma once

#include "tui/explorer/explorer.h"

void fetching_start(Explorer *explorer);
void fetching_collect(Explorer *explorer);

// A line that offers a download for this diagnosis and names the server, or NULL if none could help. It lasts until the
// next call.
const char *fetching_hint(const Explorer *explorer, DiagnosisId diagnosis);

// Tells what a rescan achieved, once its analysis is on screen.
void fetching_report_rescan(Explorer *explorer);

// Serves ACTION_ADD_SYMBOLS, ACTION_RESCAN and ACTION_FETCH. The last fetches all that is missing, the selected
// function's module first, or cancels.
bool fetching_act(Explorer *explorer, Action action);

// The workers must have ended.
void fetching_free(Explorer *explorer);
