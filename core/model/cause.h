// Why a frame has no name, or a stack no root, and what to do about it.
#pragma once

#include "core/base/strpool.h"

// The ids that cause_id gives are a stable interface.
typedef enum {
    CAUSE_NONE,
    // A frame has no name.
    CAUSE_STRIPPED,
    CAUSE_FILE_MISSING,
    CAUSE_UNREADABLE,
    CAUSE_BUILD_ID_MISMATCH,
    CAUSE_SYMBOL_GAP, // The file has a full symbol table, and no symbol covers the address.
    CAUSE_JIT_NO_MAP,
    CAUSE_JIT_MAP_INCOMPLETE,
    CAUSE_KERNEL_HIDDEN,
    CAUSE_KERNEL_MISMATCH,
    CAUSE_VDSO_MISMATCH,
    CAUSE_GUEST_CODE,
    CAUSE_NO_MAPPING,
    CAUSE_PDB_MISSING,
    CAUSE_PDB_MISMATCH,
    CAUSE_SYMBOLS_DISABLED,
    CAUSE_UNMERGED_TRACE,
    CAUSE_GENERATED_CODE,
    CAUSE_UNNAMED_IN_INPUT,
    // A frame has a name, with a reservation.
    CAUSE_UNVERIFIED_BINARY,
    CAUSE_DEBUG_INFO_INCOMPLETE, // A dwz or .dwo file is missing, so inline frames and lines are.
    CAUSE_NO_DEBUG_INFO,         // This and the next are notices: see symbols_add_notice.
    CAUSE_INTERPRETER,
    // A stack does not reach its thread's root.
    CAUSE_NO_CALL_GRAPH,
    CAUSE_NO_FRAME_POINTERS,
    CAUSE_STACK_COPY_EXHAUSTED,
    CAUSE_DEPTH_LIMIT,
    CAUSE_NO_UNWIND_INFO,
    CAUSE_BROKEN_STACK,  // The input shows that the stack is broken, and not why.
    CAUSE_NO_WAIT_STACK, // The time is known from context switches, and no stack was taken for it.
    CAUSE_COUNT
} Cause;

typedef enum {
    CAUSE_CLASS_NONE,
    CAUSE_CLASS_UNNAMED,
    CAUSE_CLASS_RESERVATION,
    CAUSE_CLASS_STACK
} CauseClass;

const char *cause_id(Cause cause);
// Returns CAUSE_NONE for an unknown id.
Cause cause_from_id(Str id);
CauseClass cause_class(Cause cause);
// What the cause means in general, as one sentence.
const char *cause_meaning(Cause cause);

// A notice is true of a module's functions, and takes nothing from their names.
static inline bool cause_is_notice(Cause cause) {
    return cause == CAUSE_NO_DEBUG_INFO || cause == CAUSE_INTERPRETER;
}

// Who built a module, as far as its path shows.
typedef enum {
    ORIGIN_UNKNOWN,
    ORIGIN_OWN,
    ORIGIN_SYSTEM // Or another publisher.
} ModuleOrigin;

// One cause in one module, explained for that case. Texts are sentences for people, and may hold newlines. In the fix,
// a command is shown on a line of its own, indented by two spaces.
typedef struct {
    Cause cause;
    uint32_t module; // A ModuleId of the recording, or NO_ID.
    ModuleOrigin origin;
    bool likely;     // The input cannot prove the cause.
    bool rerecord;   // The fix needs a new recording.
    bool lacks_file; // Stacks break because the module's binary is not at hand.
    StrId reason;
    StrId fix;
    uint32_t first_command, command_count; // The fix's, in Symbols.commands. A fix that came with the input has none.
    StrId evidence; // One fact on each line: build ids, and every path tried with why it was refused.
} Diagnosis;
