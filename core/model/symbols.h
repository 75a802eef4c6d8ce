// Names for a recording's locations. Symbols are built once and then never change; better ones replace them whole.
#pragma once

#include "core/model/recording.h"

typedef uint32_t FunctionId, DiagnosisId;

typedef enum {
    FUNCTION_CODE,
    FUNCTION_UNRESOLVED, // Code without a name. Its `name` is a stand-in such as "fn@0x15a40".
    FUNCTION_BROKEN,     // The node under which broken stacks hang.
    FUNCTION_LABEL,      // The root, or a heading from the input.
    FUNCTION_PROCESS,
    FUNCTION_THREAD,
} FunctionKind;

// A row of the tree. Frames of the same kind, key, module name and cause share one, whatever their addresses.
typedef struct {
    FunctionKind kind;
    StrId name, module; // The module's name, not its path.
    StrId key;          // The name, or what the names of its tiers in a JIT have in common.
    StrId file;         // Where it is defined if that is known, or else that of the first frame that has one.
    uint32_t line;      // The lowest sampled line in that file, or 0.
    StrId remark;
    uint16_t flags;      // FRAME_ flags that describe the function, not one call of it.
    uint8_t traits;      // TRAIT_ flags. Functions that share a row have those that all of them have.
    bool has_definition; // `file` is where it is defined.
    uint8_t cause;
    uint8_t wait; // A WaitKind, for a row such as "[wait: lock]" that ends a wait's stack. It is nobody's code.
    DiagnosisId diagnosis; // Of its cause or else of a notice; or NO_ID.
    FunctionId group;      // For a bare address in a Windows module, the row for all such in the module; otherwise 0.
    LocationId example;    // The first location that holds it, or NO_ID.
} Function;

typedef struct {
    FunctionId function;
    StrId file;
    uint32_t line;
    uint16_t flags;
} Frame;

// The frames at one location, outermost first. All but the first are inlined.
typedef struct {
    uint32_t first, count;
} FrameRun;

typedef struct {
    FunctionId process, thread;
    FunctionId group; // The row, such as "worker-*", of the threads whose names differ only in a number; or `thread`.
} ThreadFunctions;

// The first two functions of every Symbols.
enum {
    FUNCTION_ROOT,      // "all".
    FUNCTION_ALL_HIDDEN // Takes the samples of which transforms hid every frame.
};

typedef struct {
    StrPool strings;
    VEC(Function) functions;
    VEC(Frame) frames;
    VEC(Diagnosis) diagnoses;
    FunctionId wait_rows[WAIT_KIND_COUNT]; // Each kind's row, if any location is one; otherwise zero.
    VEC(StrId) commands;                   // Of the fixes: each is one line for a shell, with every argument quoted.
    FrameRun *runs;                        // For each location.
    ThreadFunctions *threads;              // For each thread.
    bool has_inlines;                      // Inline frames and lines were looked up.
    HashIndex function_index;
    IdMap diagnosis_index;

    // The cache of the files that the names came from, for annotation and export; or NULL. The symbols hold a
    // reference.
    struct Binaries *binaries;
    void (*release_binaries)(struct Binaries *binaries);
} Symbols;

static inline const char *symbols_text(const Symbols *symbols, StrId id) {
    return strpool_text(&symbols->strings, id);
}

static inline const Function *symbols_function(const Symbols *symbols, FunctionId id) {
    return &symbols->functions.items[id];
}

static inline const char *symbols_name(const Symbols *symbols, FunctionId id) {
    return symbols_text(symbols, symbols_function(symbols, id)->name);
}

static inline const char *symbols_module(const Symbols *symbols, FunctionId id) {
    return symbols_text(symbols, symbols_function(symbols, id)->module);
}

// Code, as opposed to a heading of the tree.
static inline bool function_is_code(const Function *function) {
    return function->kind == FUNCTION_CODE || function->kind == FUNCTION_UNRESOLVED;
}

// Returns NO_ID if there is no such function.
FunctionId symbols_find(const Symbols *symbols, FunctionKind kind, Str name, Str module, Cause cause);

// Where a function is defined. Its lines may lie in other files. Without a file, nothing is known.
typedef struct {
    Str file;
    uint32_t line;
    uint8_t traits;
} FunctionSource;

typedef struct {
    Str name, file;
    uint32_t line;
    FunctionSource definition;
} NamedFrame;

// Building: symbols_new, symbols_set for the locations that were looked up, symbols_complete, then fill in the texts of
// `diagnoses`.
Symbols *symbols_new(const Recording *recording);

// In place of symbols_new: starts from the names of an earlier snapshot of the same lineage, whose ids all hold.
Symbols *symbols_extend(const Symbols *earlier, size_t known_locations, const Recording *recording);

// Gives a location its frames, outermost first. With an unnamed cause there is one frame, whose name is a stand-in
// such as "fn@0x15a40", or no frame, and the location is then shown by its address.
void symbols_set(Symbols *symbols, const Recording *recording, LocationId id, const NamedFrame *frames, size_t count,
                 Cause cause);

// Gives every other location what the recording says of it. `diagnoses` then has a row for each cause and module; its
// texts are those of the recording's own diagnosis if there is one, and otherwise empty.
void symbols_complete(Symbols *symbols, const Recording *recording);

// After symbols_complete: files a function under the notice `cause` for its module, unless it has a diagnosis already.
// Its own `cause` stays none, so that it is the same function as in a profile without the notice.
void symbols_add_notice(Symbols *symbols, const Recording *recording, FunctionId id, Cause cause);

void symbols_free(Symbols *symbols);
