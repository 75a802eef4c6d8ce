// Taking things out of the explorer: a name or a call path to the clipboard, or the selected samples to a file.
#pragma once

#include "tui/explorer/explorer.h"

void export_keys_start(Explorer *explorer);
void export_keys_collect(Explorer *explorer);
bool export_keys_act(Explorer *explorer, Action action);
void export_keys_free(Explorer *explorer);

// While an export is being written, asks the user whether to wait for it, and returns true.
bool export_keys_question_quitting(Explorer *explorer);
