// Turns the many spellings in one self-profile into one item for each function, constant, derive, macro call and
// generic function.
//
// Spellings are collected first, and resolved once all are known. A numbered impl is given a type only where that is
// beyond doubt; otherwise it keeps its number, and LLVM's work on it is an item of its own.
#pragma once

#include "loaders/formats/rustc/self_profile/spellings.h"
#include "loaders/formats/rustc/units/build.h"

typedef struct ItemTable ItemTable;
typedef uint32_t SpellingId;

// Names go to the build's strings. `root_file` is the crate's source as it was compiled, or NULL.
ItemTable *item_table_new(RustBuild *build, Str crate_name, const char *root_file);

// Each returns NO_ID if the argument names no item.
SpellingId item_table_add_key(ItemTable *table, Str key, KeyMeaning *meaning);
// `is_respelt`: LLVM's passes have named it too, in another way, so it is not one more instance.
SpellingId item_table_add_instance(ItemTable *table, Str argument, bool is_respelt);
SpellingId item_table_add_expansion(ItemTable *table, Str macro, Str span);

// Tells that a query of that name began for the item, which shows what the item is and what precedes it.
void item_table_observe(ItemTable *table, SpellingId id, Str query, uint32_t thread, int64_t start);

// Releases the table. Fills `items`, and returns each spelling's place there, to be released with free().
uint32_t *item_table_resolve(ItemTable *table, ItemVec *items);
