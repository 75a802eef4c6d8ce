// Where a module came from and what it is written in, as far as its files show. A fix depends on both.
#pragma once

#include "loaders/advice/packages.h"
#include "loaders/binaries/binary.h"

typedef enum {
    LANGUAGE_UNKNOWN, // There is no file to look at.
    LANGUAGE_C,
    LANGUAGE_CPP,
    LANGUAGE_RUST,
    LANGUAGE_GO,
    LANGUAGE_OCAML,
    LANGUAGE_D,
    LANGUAGE_PASCAL,
    LANGUAGE_COUNT
} Language;

typedef enum {
    BUILD_UNKNOWN,
    BUILD_CARGO,
    BUILD_CMAKE,
    BUILD_MESON,
    BUILD_BAZEL,
    BUILD_MAKE
} BuildTool;

typedef struct {
    Language language;
    bool by_clang;
    BuildTool tool;              // As the files around it show.
    const char *build_directory; // That tool's.
    const char *cargo_profile;   // Letters, digits, - and _ only.
    bool distributed;            // It is the distribution's, or Windows's, so the user cannot be asked to rebuild it.
    bool prebuilt;   // It came with a toolchain or an environment that the user installed, and did not build.
    Package package; // Its name is empty unless the file is installed here and dpkg knows it.
} Provenance;

// For an ELF module. Texts are put in the arena.
Provenance provenance_find(Binary *binary, const char *path, Packages *packages, Arena *arena);

// By the path alone, in Linux's spelling or Windows's. It sets only `distributed` and `prebuilt`.
Provenance provenance_of_path(Str path);

// By its path alone: whether the user may have built the file, and so may build it again.
bool provenance_may_be_own(Str path);
