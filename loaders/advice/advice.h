// Explains each cause for the case at hand, on Linux and on Windows: the reason, the exact fix, and whether it needs a
// new recording. It decides on the recording's typed facts and on the modules' files, never on a label.
#pragma once

#include "loaders/advice/packages.h"
#include "loaders/binaries/binaries.h"

// Adds the notice `no-debug-info` to complete symbols, and says of every diagnosis whose module it is about.
void advice_survey(Symbols *symbols, const Recording *recording, Binaries *binaries);

// What several diagnoses need is read once. Ready when zeroed, with the first two fields set.
typedef struct {
    const Recording *recording;
    Binaries *binaries;
    VEC(Packages *) systems; // For this machine, a sysroot, or each container.
} Adviser;

// Fills in the texts and commands of one of the symbols' diagnoses. `evidence` is what naming found out about its
// module, or NULL if the module had no address to look up.
void advice_give(Adviser *adviser, Symbols *symbols, Diagnosis *diagnosis, const StrBuf *evidence);

void adviser_free(Adviser *adviser);
