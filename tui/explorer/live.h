// A profile that grows while it is on screen: its updates, the window of time that is shown, and pausing. An update is
// drawn once, when every view has caught up with it.
#pragma once

#include "tui/explorer/explorer.h"

void live_start(Explorer *explorer);

// Takes the feed's next update, if there is one and the screen is ready for it.
void live_collect(Explorer *explorer);

// False while a job or an open search keeps the next update waiting.
bool live_is_settled(const Explorer *explorer);

// False while the picture is paused, or the last update has yet to be drawn.
bool live_is_ready(const Explorer *explorer);

// Confines a query that has no time range of its own to the window.
void live_narrow(const Explorer *explorer, Filter *filter);

// Adds the state and the interval for the header, as in "LIVE last 10 s"; nothing for a finished file.
void live_describe(const Explorer *explorer, StrBuf *out);

// Above 1 while only one in so many samples is taken, to keep up.
uint32_t live_divisor(const Explorer *explorer);

// The keys to hint at first. The list is empty unless the profile grows.
const Hint *live_hints(const Explorer *explorer);

// Serves ACTION_PAUSE and ACTION_WINDOW, which leave the view following the hot path.
bool live_act(Explorer *explorer, Action action);

// Serves ACTION_BACK when there is nothing else to go back from: the view follows the hot path again.
bool live_follow(Explorer *explorer, Action action);

void live_free(Explorer *explorer);
