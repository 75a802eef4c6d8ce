// Taking things out of the explorer: a name or a call path to the clipboard, or the selected samples to a file.
#pragma once

#include "tui/explorer/explorer.h"

void sharing_start(Explorer *explorer);
void sharing_collect(Explorer *explorer);
bool sharing_act(Explorer *explorer, Action action);
void sharing_free(Explorer *explorer);
