// What is known of rustc's passes: the order in which they end, what they run inside, and what they do.
#pragma once

#include "core/base/match.h"

enum {
    PASS_PARALLEL = 1 << 0, // Runs on another thread, beside code generation.
    PASS_REPEATS = 1 << 1,  // One invocation may print it many times.
    PASS_CODEGEN = 1 << 2,  // Other threads are at work before it ends.
    PASS_LIBRARY = 1 << 3,  // Only libraries have it.
    PASS_TOTAL = 1 << 4,
    PASS_HAS_ITEMS = 1 << 5, // A self-profile tells which items its time goes to.
};

typedef struct {
    const char *name;
    Words parents; // The passes that it can run inside.
    const char *remark;
    unsigned flags;
    unsigned depth; // Below the top level, in current releases.
} PassInfo;

typedef enum {
    NESTS_NEVER,
    NESTS_SOMETIMES,
    NESTS_ALWAYS
} Nesting;

// Also knows the spellings with spaces of releases before 2020. Returns NULL for an unknown pass.
const PassInfo *catalogue_find(Str name);

// Rows are in the order in which passes end.
size_t catalogue_rank(const PassInfo *pass);
size_t catalogue_size(void);

// Whether `child` runs inside `parent`, directly or within passes between them.
Nesting catalogue_nesting(const PassInfo *child, const PassInfo *parent);
