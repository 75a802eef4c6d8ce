// Whose code each function is, for one query: what the profile says, corrected by the query's rules. Where that leaves
// next to nothing of the event to the user, dependencies count as theirs, and if that is not enough, everything does.
#pragma once

#include "core/base/error.h"
#include "core/model/owner.h"
#include "core/query/full_tree.h"

// It never changes, and is shared by counting references.
typedef struct {
    atomic_uint references;
    uint8_t *of; // A CodeOwner for each function.
    bool is_packaged;
} Owners;

// Whether the code that lines are charged to is the user's own project, and so may be called "your code". Otherwise
// most of it is the own code of a program that came with the system, such as gcc or PostgreSQL, or a library's.
static inline bool owners_are_users_own(const Owners *owners) {
    return !owners->is_packaged;
}

// Returns NULL for a bad pattern.
Owners *owners_find(const Profile *profile, const FullTree *full, const Query *query, Error *error);

// The innermost frame of the user's code in a stack, or NULL. Without `inlines`, inlined frames are passed over.
const Frame *owners_innermost_frame(const Owners *owners, const Profile *profile, StackId stack, bool inlines);

// Both accept NULL.
Owners *owners_retain(Owners *owners);
void owners_release(Owners *owners);
