// Names for the kernel and its modules from a symbol list: the user's, perf's saved copy, or the running kernel's,
// whichever is first shown to belong to the recorded kernel.
#pragma once

#include "loaders/binaries/binaries.h"
#include "loaders/binaries/naming.h"

// `kernel` is the source's MODULE_KERNEL, or NULL if it has none.
void kernel_name(Naming *naming, Binaries *binaries, const Module *kernel);
