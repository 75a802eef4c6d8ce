// Where a module came from and what it is written in, as far as its files show. A fix depends on both.
#pragma once

#include "loaders/advice/packages.h"
#include "loaders/binaries/binary.h"

typedef enum {
    LANGUAGE_UNKNOWN, // There is no file to look at.
    LANGUAGE_C,       // Or C++.
    LANGUAGE_RUST,
    LANGUAGE_GO
} Language;

typedef struct {
    Language language;
    bool distributed; // It is the distribution's, so the user cannot be asked to rebuild it.
    bool prebuilt;    // It came with a toolchain or an environment that the user installed, and did not build.
    Package package;  // Its name is empty unless the file is installed here and dpkg knows it.
} Provenance;

Provenance provenance_find(Binary *binary, const char *path, Packages *packages);

// By its path alone: whether the user may have built the file, and so may build it again.
bool provenance_may_be_own(Str path);
