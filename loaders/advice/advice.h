// Explains a cause for the case at hand, on any platform but Windows: the reason, the exact fix, and whether it needs a
// new recording.
#pragma once

#include "loaders/advice/packages.h"
#include "loaders/binaries/binaries.h"
#include "loaders/binaries/naming.h"

// What several diagnoses need is read once. Ready when zeroed, with `binaries` set.
typedef struct {
    Binaries *binaries;
    Packages *packages;
} Adviser;

void advice_give(Adviser *adviser, Advice *advice);
void adviser_free(Adviser *adviser);
