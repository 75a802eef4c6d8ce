// The job of naming one module's addresses, as the resolver hands it out.
#pragma once

#include "loaders/binaries/binaries.h"

typedef struct {
    uint32_t first, count; // In Naming.frames, outermost first; as for symbols_set.
    Cause cause;           // With no frames and no cause, what the recording says of the location stands.
} NamedLocation;

// One module's look-ups or, for a large ELF module, a part of them. Several run at once, each on a thread of its own.
typedef struct {
    const Recording *recording;
    const Module *module;
    const SearchPaths *paths;
    bool inlines; // Also look up inline frames and lines.
    Progress *progress;

    const LocationId *locations; // Unnamed, with addresses, by rising address.
    size_t count;

    NamedLocation *results; // For each of `locations`; zeroed at the start.
    VEC(NamedFrame) frames;
    Arena arena;     // For the frames' texts.
    StrBuf evidence; // For the module's diagnoses: see Diagnosis.
} Naming;

static inline uint64_t naming_address(const Naming *naming, size_t index) {
    return naming->recording->locations.items[naming->locations[index]].address;
}

// Gives a location one frame, without file or line. The text must outlive the Naming.
void naming_set_name(Naming *naming, size_t index, Str name, Cause cause);

// For a module of which nothing was found: every location gets `cause`, unless its loader gave it one.
void naming_give_up(Naming *naming, Cause cause);

// Names the locations from a module's files, ELF or PE. The module's addresses may be split among several Namings in
// any way, with the same results.
void naming_from_binary(Naming *naming, Binary *binary);
