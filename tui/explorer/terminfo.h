// Starts curses on any terminal: by TERM, or else as xterm-256color, or else by a description that is built in.
#pragma once

#include <stdio.h>

// Returns NULL if TERM names a terminal that cannot move its cursor. No other thread may be running.
struct screen *terminfo_start(FILE *out);
