// Finds the units that were not compiled in the logged build. For a unit that is up to date, cargo prints the messages
// that it has kept, time lines included, in one unbroken block and with nothing to say so.
#pragma once

#include "loaders/formats/rustc/log.h"

// Sets `replayed` where the log or file times give it away. Units have their totals and are in order of first line.
void replay_mark(RustBuild *build, const BuildLog *log);
