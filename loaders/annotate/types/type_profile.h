// The cost of an analysis by the data that it touches: types, their fields, and the places that touch each. A
// TypeProfile needs no files once it is made, and never changes. Its texts are whole and not yet inert.
#pragma once

#include "core/query/analysis.h"
#include "loaders/annotate/types/layout.h"
#include "loaders/annotate/types/memory_cost.h"
#include "loaders/annotate/types/untyped.h"

// A line of a function. An instruction that both reads and writes counts as a write.
typedef struct {
    FunctionId function; // The outermost, which holds the code; where libraries are folded, the user's innermost.
    uint64_t address;    // In its file, of the costliest instruction; 0 if it is not known.
    const char *file;
    uint32_t line;
    const char *inlined; // The innermost function at that instruction, if it is another; or empty.
    double weight, writes;
    double heaviest; // The weight of that instruction.
} Site;

// Costliest first.
typedef VEC(Site) Sites;

typedef struct {
    uint32_t type;
    const char *path;     // Empty for a type without fields,
    const char *variable; // which is told apart by its variable, where there is one.
    uint64_t offset;
    double weight, writes;
    MemoryCost memory;
    Sites sites;
} FieldCost;

typedef struct {
    const char *name;
    uint64_t size;
    double weight, writes;
    MemoryCost memory;
    IdVec fields;  // Costliest first.
    Layout layout; // Empty for a type without fields.
} TypeCost;

typedef struct {
    double weight;
    Sites sites;
} UntypedCost;

typedef struct {
    Analysis *analysis;
    double total;    // What the analysis selects: the typed and the untyped weights add up to it.
    double accesses; // The part that is known to be on accesses to memory.
    double typed;
    bool estimated;      // Some samples were credited to an earlier instruction.
    const char *caution; // Says that a binary may have changed since the recording; or NULL.

    VEC(TypeCost) types; // Both costliest first.
    VEC(FieldCost) fields;
    UntypedCost untyped[UNTYPED_COUNT];
    Arena arena;
} TypeProfile;

// Reads binaries, so it blocks. It retains the analysis. Returns NULL only when cancelled.
TypeProfile *type_profile_make(Analysis *analysis, Progress *progress);

// The reasons that have weight, costliest first. Returns how many.
size_t type_profile_reasons(const TypeProfile *profile, Untyped reasons[UNTYPED_COUNT]);

// Adds a sentence such as "Memory accesses take 41% of the samples, and 93% of that has a type.", and another if
// much of the rest has one reason.
void type_profile_describe(const TypeProfile *profile, StrBuf *out);

// Sums the sites of one line, and sorts them.
void sites_merge(Sites *sites);

// Accepts NULL.
void type_profile_free(TypeProfile *profile);
