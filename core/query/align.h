// Pairs the functions of a diff's two sides where a rebuild has changed their hashes, suffixes or modules.
#pragma once

#include "core/query/query.h"

// For each function, the one that stands for it; that of the second side where there is a choice. Released with free().
FunctionId *align_functions(const Profile *profile, EventId before, EventId after);
