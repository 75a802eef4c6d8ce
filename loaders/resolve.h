// Makes the symbols for a recording, from the files that can be found on this machine. It never uses the network.
#pragma once

#include "core/base/progress.h"
#include "core/model/profile.h"

typedef struct Binaries Binaries;

typedef struct {
    bool inlines; // Inline frames and lines, not only names from symbol tables.
    bool advice;  // The texts of the diagnoses, for which the package database may be read.
} Detail;

// Returns NULL when cancelled. The result is the same for any number of threads.
Symbols *resolve_symbols(const Recording *recording, Binaries *binaries, Detail detail, Progress *progress);

// The same for a snapshot. Where `earlier`, which may be NULL, is of its lineage and was named in the same way, only
// what is new is looked up.
Symbols *resolve_growth(const Profile *earlier, const Recording *recording, Binaries *binaries, Detail detail,
                        Progress *progress);
