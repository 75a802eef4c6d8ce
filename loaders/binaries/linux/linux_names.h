// Names for the Linux code that is in no ordinary file: the kernel's, and what a runtime generates.
#pragma once

#include "loaders/binaries/naming.h"

// For the kernel and its modules: from vmlinux, or else from a symbol list. That is the user's, perf's saved copy, or
// the running kernel's, whichever is first shown to belong to the recorded kernel. `kernel` is the source's
// MODULE_KERNEL, or NULL if it has none.
void kernel_name(Naming *naming, Binaries *binaries, const Module *kernel);

// From perf-PID.map, in which a runtime writes "START SIZE name" for what it compiles. The map has no times. Where it
// gives one address two names, the later is taken and marked as suspect.
void jit_name(Naming *naming, Binaries *binaries);
