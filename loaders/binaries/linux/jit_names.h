// Names for generated code from perf-PID.map, in which a runtime writes "START SIZE name" for what it compiles.
#pragma once

#include "loaders/binaries/naming.h"

// The map has no times. Where it gives one address two names, the later is taken and marked as suspect.
void jit_name(Naming *naming);
