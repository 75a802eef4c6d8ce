// Names the addresses of a Linux module of any kind.
#pragma once

#include "loaders/binaries/binaries.h"
#include "loaders/binaries/naming.h"

// `kernel` is the MODULE_KERNEL of the module's source, or NULL. An ELF module's addresses may be split among several
// Namings in any way, with the same results.
void linux_name(Naming *naming, Binaries *binaries, const Module *kernel);
