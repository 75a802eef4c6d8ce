// What the resolver asks of Windows: names from PDBs and PE files, and advice that fits Windows's tools.
#pragma once

#include "loaders/binaries/naming.h"

// Explains any cause, in a MODULE_PE module or a PLATFORM_WINDOWS source.
void windows_advise(Advice *advice);
