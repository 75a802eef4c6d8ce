#include "loaders/annotate/types/untyped.h"

static const struct {
    const char *id, *label, *advice;
} reasons[UNTYPED_COUNT] = {
    [UNTYPED_NONE] = {"", "", ""},
    [UNTYPED_NOT_MEMORY] = {"not-memory", "not a memory access",
                            "The instruction computes or branches, and touches no data. Nothing is missing."},
    [UNTYPED_CALL] = {"call", "call, return or saved register",
                      "The cost is that of making calls. Inlining or fewer calls would lower it."},
    [UNTYPED_NO_DEBUG_INFO] = {"no-debug-info", "no debug info",
                               "No DWARF covers the code. Build with -g (Cargo: debug = true), or install its debug "
                               "package."},
    [UNTYPED_LINES_ONLY] = {"line-tables-only", "line tables only",
                            "The debug info has no variables, as in Rust's prebuilt library. Build with -g, not -g1 "
                            "(Cargo: debug = true)."},
    [UNTYPED_SPLIT] = {"split-debug-info", "split debug info",
                       "The variables are in .dwo files, which are not where the build left them, or in a .dwp, from "
                       "which only names and lines are read. Keep the .dwo files, or build without split DWARF "
                       "(Cargo: split-debuginfo = \"off\")."},
    [UNTYPED_ASSEMBLY] = {"assembly", "written in assembly",
                          "Such code, as in memcpy and strlen, has no types. Its callers say what it works on."},
    [UNTYPED_PDB] = {"pdb", "types are not read from PDBs",
                     "Types come from DWARF only. Profile a Linux build of the program to see them."},
    [UNTYPED_OPTIMISED_OUT] = {"optimised-out", "variable optimised out",
                               "No variable leads to this address. A build with -Og or -O1 (Cargo: opt-level = 1) "
                               "keeps more of them."},
    [UNTYPED_TEMPORARY] = {"stack-temporary", "stack temporary",
                           "The compiler keeps a value of its own there. A build with -Og or -O1 names more of them."},
    [UNTYPED_UNNAMED_DATA] = {"unnamed-data", "constant or table",
                              "No variable describes this static data: a literal, a jump table, the linker's table, "
                              "or a global built without -g."},
    [UNTYPED_THREAD_LOCAL] = {"thread-local", "thread-local or stack guard",
                              "No variable of this module is known there: it may be the stack guard, or another "
                              "library's. The source line says which."},
    [UNTYPED_CAST] = {"cast", "does not fit its pointer's type",
                      "The access fits no field of the type that is pointed to, as after a cast. A variable of the "
                      "real type would name it."},
    [UNTYPED_UNDEFINED_TYPE] = {"undefined-type", "type only declared",
                                "The debug info does not define the type. Build with -fstandalone-debug (clang) or "
                                "-femit-class-debug-always (gcc)."},
    [UNTYPED_SKID] = {"skid", "one of several instructions",
                      "Several instructions lead to the sampled one, and any may be the slow one. Record a precise "
                      "event: -e cycles:pp, or perf mem."},
    [UNTYPED_NO_CODE] = {"no-code", "code not available",
                         "The binary was not found, as is usual for the kernel and JIT code. Pass its directory, or "
                         "that of vmlinux, with --debug-dir."},
    [UNTYPED_NO_ADDRESS] = {"no-address", "no address in the input",
                            "The input has names, not addresses in a binary. Open the perf.data file itself."},
    [UNTYPED_ARCHITECTURE] = {"architecture", "not decoded",
                              "Data types need x86-64 code, and a perfwalk that was built with Zydis (libzydis-dev)."},
};

const char *untyped_id(Untyped reason) {
    return reasons[reason].id;
}

const char *untyped_label(Untyped reason) {
    return reasons[reason].label;
}

const char *untyped_advice(Untyped reason) {
    return reasons[reason].advice;
}
