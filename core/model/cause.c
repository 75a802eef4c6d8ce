#include "core/model/cause.h"

static const struct {
    const char *id, *meaning;
} causes[CAUSE_COUNT] = {
    [CAUSE_NONE] = {"", ""},
    [CAUSE_STRIPPED] = {"stripped", "The file's symbols were removed, and no debug file for it was found."},
    [CAUSE_FILE_MISSING] = {"file-missing", "The file that held this code is not on this machine."},
    [CAUSE_UNREADABLE] = {"unreadable", "The file that held this code cannot be read."},
    [CAUSE_BUILD_ID_MISMATCH] = {"build-id-mismatch", "The file is another build than the one that was recorded."},
    [CAUSE_SYMBOL_GAP] = {"symbol-gap", "The file has symbols, but none covers this address."},
    [CAUSE_JIT_NO_MAP] = {"jit-no-map", "The code was generated at run time, and the runtime left no names for it."},
    [CAUSE_JIT_MAP_INCOMPLETE] = {"jit-map-incomplete", "The runtime's list of names does not cover this address."},
    [CAUSE_KERNEL_HIDDEN] = {"kernel-hidden", "The kernel hides its addresses from this user."},
    [CAUSE_KERNEL_MISMATCH] = {"kernel-mismatch", "The recording was made under another kernel, or another boot."},
    [CAUSE_VDSO_MISMATCH] = {"vdso-mismatch", "The kernel's vdso is not the one that was recorded."},
    [CAUSE_GUEST_CODE] = {"guest-code", "The code ran inside a virtual machine."},
    [CAUSE_NO_MAPPING] = {"no-mapping", "The address lies in no module that the recording knows of."},
    [CAUSE_PDB_MISSING] = {"pdb-missing", "No PDB was found for the module."},
    [CAUSE_PDB_MISMATCH] = {"pdb-mismatch", "The PDB that was found is from another build."},
    [CAUSE_SYMBOLS_DISABLED] = {"symbols-disabled", "The tool that wrote this file had symbols switched off."},
    [CAUSE_UNMERGED_TRACE] = {"unmerged-trace", "The trace does not say which build of the module ran."},
    [CAUSE_GENERATED_CODE] = {"generated-code", "The code was generated at run time, outside any module."},
    [CAUSE_UNNAMED_IN_INPUT] = {"unnamed-in-input", "The tool that wrote this file had no name for the frame."},
    [CAUSE_UNVERIFIED_BINARY] = {"unverified-binary",
                                 "The names come from a file that may not be the one that ran, so they may be wrong."},
    [CAUSE_DEBUG_INFO_INCOMPLETE] = {"debug-info-incomplete",
                                     "Part of the debug info is missing, and with it inline frames and lines."},
    [CAUSE_NO_DEBUG_INFO] = {"no-debug-info",
                             "The program was built without debug info, so it has no lines and no inlined functions."},
    [CAUSE_INTERPRETER] = {"interpreter",
                           "The stacks show the interpreter, and not the functions that it was running."},
    [CAUSE_NO_CALL_GRAPH] = {"no-call-graph", "The samples were recorded without their callers."},
    [CAUSE_NO_FRAME_POINTERS] = {"no-frame-pointers",
                                 "The callers were found by frame pointers, which this code does not keep."},
    [CAUSE_STACK_COPY_EXHAUSTED] = {"stack-copy-exhausted", "The stack was deeper than the part that perf copied."},
    [CAUSE_DEPTH_LIMIT] = {"depth-limit", "The stack had more frames than the recorder keeps."},
    [CAUSE_NO_UNWIND_INFO] = {"no-unwind-info", "Nothing says how to find this code's caller."},
    [CAUSE_BROKEN_STACK] = {"broken-stack", "The recorder could not follow the stack to the start of its thread."},
    [CAUSE_NO_WAIT_STACK] = {"no-wait-stack", "The recording says how long this took, but has no stack for it."},
};

const char *cause_id(Cause cause) {
    return causes[cause].id;
}

Cause cause_from_id(Str id) {
    for (Cause cause = CAUSE_NONE; cause < CAUSE_COUNT; cause++)
        if (str_is(id, causes[cause].id))
            return cause;
    return CAUSE_NONE;
}

CauseClass cause_class(Cause cause) {
    if (cause >= CAUSE_NO_CALL_GRAPH)
        return CAUSE_CLASS_STACK;
    if (cause >= CAUSE_UNVERIFIED_BINARY)
        return CAUSE_CLASS_RESERVATION;
    return cause == CAUSE_NONE ? CAUSE_CLASS_NONE : CAUSE_CLASS_UNNAMED;
}

const char *cause_meaning(Cause cause) {
    return causes[cause].meaning;
}
