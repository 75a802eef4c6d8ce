// The stacks of a Firefox profile: each is a frame and an earlier stack, and each frame is a function, which has a name
// and a library. These tables belong to a thread, or in recent versions to the whole profile.
#pragma once

#include "loaders/formats/firefox/firefox_libraries.h"
#include "loaders/formats/firefox/firefox_table.h"

typedef struct FirefoxStacks FirefoxStacks;

// `owner` is the object that holds the tables. `shared` has those that it lacks. Both are borrowed.
FirefoxStacks *firefox_stacks_new(const FirefoxObject *owner, const FirefoxObject *shared, Libraries *libraries);

// The stack for a sample. NO_ID if the row, or one that it refers to, is not in the tables.
StackId firefox_stacks_get(FirefoxStacks *stacks, uint32_t row);

void firefox_stacks_free(FirefoxStacks *stacks);
