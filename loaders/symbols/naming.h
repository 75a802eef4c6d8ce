// What the resolver asks of each platform: names for one module's addresses, and advice on one diagnosis.
#pragma once

#include "core/base/progress.h"
#include "core/model/symbols.h"
#include "loaders/symbols/search_paths.h"

typedef struct {
    uint32_t first, count; // In Naming.frames, outermost first; as for symbols_set.
    Cause cause;           // With no frames and no cause, what the recording says of the location stands.
} NamedLocation;

// One module's look-ups. Several modules are named at once, each on a thread of its own.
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

// The texts for one diagnosis.
typedef struct {
    const Recording *recording;
    const Module *module; // NULL if the cause is not about a module.
    const Source *source;
    const SearchPaths *paths;
    Cause cause;

    bool likely, rerecord;
    StrBuf reason, fix;
    StrBuf evidence; // Starts as the evidence of the module's Naming.
} Advice;
