// A Rust build as a table of units, each one run of the compiler with its passes. Every rustc format is read into
// this table, which then becomes a tree or the `crates` report. Times are in nanoseconds.
#pragma once

#include "core/base/clock.h"
#include "core/base/strpool.h"
#include "loaders/formats/rustc/units/catalogue.h"

#define TIME_UNKNOWN INT64_C(-1)
// No pass or build is believed to last longer, which keeps sums of times from overflowing.
#define TIME_LIMIT (SECOND * 86400 * 30)
#define RSS_LIMIT (INT64_C(1) << 50)

typedef struct {
    const PassInfo *info; // NULL for an unknown name.
    int64_t duration;
    int64_t start;              // Since the build began, or TIME_UNKNOWN.
    int64_t rss_start, rss_end; // Bytes; 0 if not given.
    StrId name;                 // Without the codegen unit or crate that old releases add.
    StrId crate_hint;           // The crate that such an addition names, or 0.
    uint32_t line;              // In the log, from 1; 0 if it is in none.
    uint32_t parent;            // Among its unit's passes; NO_ID at the top level.
    uint8_t indent;
    bool rounded;  // To milliseconds and megabytes.
    bool parallel; // Not part of its parent's time.
    bool has_twin; // Another line of the log has the same text, and may be the one that this pass printed.
} Pass;

typedef VEC(Pass) PassVec;

// The names that unit_kind_name gives are a stable interface.
typedef enum {
    KIND_UNKNOWN,
    KIND_LIB,
    KIND_PROC_MACRO,
    KIND_BIN,
    KIND_TEST,
    KIND_BENCH,
    KIND_EXAMPLE,
    KIND_BUILD_SCRIPT,
    KIND_BUILD_SCRIPT_RUN,
    KIND_COUNT
} UnitKind;

typedef struct {
    StrId package, version, target; // 0 if unknown.
    UnitKind kind;
    bool tests_bin; // The unit tests of a binary, whose name is often the library's too.
} UnitName;

// The names that item_kind_name gives are a stable interface.
typedef enum {
    ITEM_OTHER, // A type, a trait, an impl or a module.
    ITEM_FUNCTION,
    ITEM_CONSTANT,
    ITEM_DERIVE, // Its expansion, and the code that it generates.
    ITEM_MACRO,
    ITEM_GENERIC, // A library's function, in all the copies that this crate makes of it.
    ITEM_KINDS
} ItemKind;

// Something in the source that the compiler spent time on.
typedef struct {
    StrId name;
    ItemKind kind;
    StrId file; // 0 if unknown.
    uint32_t line;
    uint32_t instances; // The functions that LLVM compiled for it.
} Item;

// Self time in one pass, query and item.
typedef struct {
    StrId pass;    // 0 outside all passes.
    StrId query;   // The one that named the item; 0 for several small ones.
    StrId step;    // A query or an LLVM pass within that one, or 0.
    uint32_t item; // NO_ID for none.
    int64_t time;
} ItemCost;

typedef VEC(Item) ItemVec;
typedef VEC(ItemCost) ItemCostVec;

// What a self-profile adds to a unit.
typedef struct {
    ItemVec items;
    ItemCostVec costs;
    int64_t profiler; // Its own work, which is not in the unit's total.
    bool recorded;
} UnitItems;

typedef struct {
    UnitName name;
    PassVec passes;   // In the order in which they ended, `total` included.
    IdVec candidates; // For a guess, the packages that it could be, the chosen one first.
    int64_t start;    // Since the build began, or TIME_UNKNOWN.
    int64_t total;    // For an unfinished unit, the sum of what it printed.
    UnitItems items;
    uint32_t run;
    bool member; // Known to be the user's code, and not a dependency.
    bool exact;  // The name and the passes are facts.
    bool finished, failed;
    bool replayed; // Cargo printed its lines from an earlier build.
} CompileUnit;

typedef struct {
    uint32_t job;
    bool metadata_only; // A library starts as soon as its dependencies' metadata is written.
} JobNeed;

// A process as cargo scheduled it. Times count from the start of the build.
typedef struct {
    UnitName name;
    uint32_t unit; // NO_ID if the build has no passes of it.
    int64_t start, end;
    int64_t metadata; // When that was written, or TIME_UNKNOWN.
    int64_t cpu;      // Of it and its children, or TIME_UNKNOWN.
    VEC(JobNeed) needs;
    bool member;
} CargoJob;

typedef struct {
    const char *label;
    StrId value;
} BuildFact;

// A zeroed build is empty and ready.
typedef struct {
    StrPool strings;
    VEC(CompileUnit) units;
    VEC(CargoJob) jobs;  // From a record or a timings page; otherwise empty.
    bool needs_known;    // At least what each job waited for last.
    bool needs_complete; // And all else that it needs.
    int64_t elapsed;     // 0 if unknown, like the next two.
    unsigned cores;
    StrId arguments; // Cargo's, as shell words.
    IdVec runs;      // Descriptions of the builds that share a target directory, newest first; otherwise empty.
    IdVec notes;
    VEC(BuildFact) facts;
    IdMap known_names; // From a pass's name to its place in `infos`.
    VEC(const PassInfo *) infos;
} RustBuild;

static inline const char *build_text(const RustBuild *build, StrId id) {
    return strpool_text(&build->strings, id);
}

static inline StrId build_string(RustBuild *build, Str text) {
    return strpool_add(&build->strings, text);
}

static inline bool pass_has(const Pass *pass, unsigned flag) {
    return pass->info && (pass->info->flags & flag);
}

// A pass of that name, with nothing else known.
Pass build_pass(RustBuild *build, Str name);

// Adds an empty unit. The pointer lasts until the next one is added.
CompileUnit *build_add_unit(RustBuild *build);

// Adds a job that needs nothing, and returns its id.
uint32_t build_add_job(RustBuild *build, UnitName name, int64_t start, int64_t end);

// For each unit, its job or NO_ID. Released with free().
uint32_t *build_jobs_of_units(const RustBuild *build);

// Each run of a build script needs the script, and its package's other jobs need the run. Adds those that are missing.
void build_link_scripts(RustBuild *build);

PRINTF_LIKE(2, 3) void build_note(RustBuild *build, const char *format, ...);
// `label` is a string literal.
PRINTF_LIKE(3, 4) void build_fact(RustBuild *build, const char *label, const char *format, ...);

// The event that holds a run: "compile time" for the newest, then "earlier-1" and so on. Released with free().
char *build_run_name(uint32_t run);

void build_free(RustBuild *build);

const char *unit_kind_name(UnitKind kind);
UnitKind unit_kind_from_name(Str name);

const char *item_kind_name(ItemKind kind);
ItemKind item_kind_from_name(Str name);

// The unit's last pass of that catalogue name, or NULL.
const Pass *unit_find_pass(const CompileUnit *unit, const char *name);

// What its passes say of its kind: KIND_LIB, KIND_PROC_MACRO for any linked library, KIND_BIN for any executable, or
// KIND_UNKNOWN.
UnitKind unit_apparent_kind(const CompileUnit *unit);

// Adds a package that it could be, unless that is listed already or the list is full.
void unit_add_candidate(CompileUnit *unit, StrId package);

// The lines of its first and last pass in the log, or 0.
uint32_t unit_first_line(const CompileUnit *unit);
uint32_t unit_last_line(const CompileUnit *unit);

// The most memory that it was seen to hold, or 0.
int64_t unit_peak_memory(const CompileUnit *unit);

void unit_free(CompileUnit *unit);

static inline int64_t time_add(int64_t a, int64_t b) {
    return MIN(a + b, TIME_LIMIT);
}

// Fails for a time that is negative or beyond TIME_LIMIT.
bool time_from_seconds(double seconds, int64_t *time);

// Whether the two are the same but for dashes and underscores.
bool package_names_crate(const char *package, const char *crate);
