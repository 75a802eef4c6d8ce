// What a build's figures say: the items that cost most over all passes, and what to change. Advice is given only where
// one cause holds most of a cost that matters.
#pragma once

#include "loaders/formats/rustc/units/critical_path.h"

typedef enum {
    WORK_OTHER,
    WORK_EXPANSION,
    WORK_TYPES,
    WORK_TRAITS,
    WORK_BORROWS,
    WORK_CONSTANTS,
    WORK_LLVM,
    WORK_KINDS
} CompilerWork;

// One item of one package, over all its units and passes.
typedef struct {
    Item item;
    StrId package;
    int64_t total, by_work[WORK_KINDS];
    CompilerWork main_work; // The costliest.
} ItemSum;

typedef struct {
    VEC(ItemSum) sums; // Costliest first.
    int64_t work;      // Of the units that have items, on all their threads.
    int64_t named;     // The part of that which has an item.
    int64_t profiler;
} ItemSums;

// Released with vec_free of `sums`.
ItemSums findings_sum_items(const RustBuild *build);

// Adds a sentence such as "80% is trait solving."
void findings_describe_item(const ItemSum *sum, StrBuf *out);

// Each of these adds a sentence or two and returns true, or has nothing to say.
bool findings_describe_dependents(const RustBuild *build, const CriticalPath *path, uint32_t job, StrBuf *out);
bool findings_advise_item(const ItemSums *all, const ItemSum *sum, StrBuf *out);
bool findings_advise_step(const RustBuild *build, const CriticalPath *path, const PathStep *step, StrBuf *out);
bool findings_advise_schedule(const RustBuild *build, const CriticalPath *path, StrBuf *out);

// The passes that are slow in the user's code, and whose items were not recorded: their names map to 0.
IdMap findings_passes_lacking_items(const RustBuild *build);

// The command that would record those items.
void findings_add_items_command(const RustBuild *build, StrBuf *out);

// Notes that compilers were kept waiting for a core, if they were.
void findings_note_busy_machine(RustBuild *build);
