// One diagnosis with what is known of its module, the phrases that several causes share, and the advice on each kind of
// cause. For this folder only.
#pragma once

#include "loaders/advice/provenance.h"

typedef struct {
    const Recording *recording;
    const Source *source;
    const Module *module;     // NULL if the cause is not about a module.
    const SearchPaths *paths; // As the user gave them.
    Cause cause;
    const char *name; // The module's, or "this code".
    Identity identity;
    bool looked_up; // The module had addresses, so its frames can be named here, given the files.
    Binary *binary; // NULL if the cause cannot lie in an ELF file.
    Provenance provenance;
    Packages *packages;

    bool likely, rerecord;
    StrBuf reason, fix, evidence;
    VEC(const char *) commands; // Those that `fix` shows.
    Arena arena;
} Case;

// Each call adds sentences, on one line whatever the arguments hold.
PRINTF_LIKE(2, 3) void case_reason(Case *subject, const char *format, ...);
PRINTF_LIKE(2, 3) void case_fix(Case *subject, const char *format, ...);

// Adds a command to the fix. The pattern is shell text of our own, in which each %s takes one argument and quotes it,
// so that no text from a profile or a file can be anything but an argument. There is no other conversion but %%. The
// word "sudo" in a pattern is left out for root.
PRINTF_LIKE(2, 3) void case_command(Case *subject, const char *pattern, ...);

// The same for a command of our own without arguments, such as one from a table, or one for cmd.exe.
void case_fixed_command(Case *subject, const char *text);

// A path that no program takes for an option. It lasts as long as the case.
const char *case_path(Case *subject, const char *path);

// The command that opens the same recording with one more option. `value` may be NULL.
void case_reopen(Case *subject, const char *option, const char *value);

// How a new recording differs from this one. What is left zero stays as it was, and so does the event.
typedef struct {
    StackMethod stacks;  // If there were none, they are recorded in the best way.
    uint32_t stack_copy; // In bytes.
    const char *options; // Further ones of perf's, as a pattern without arguments.
    unsigned slower;     // Divides the rate.
} RecordingChange;

// The command that records again, with the tool that recorded if that can. It marks the fix as needing a new recording.
void case_record(Case *subject, RecordingChange change);

// The same, with its sentence, for a recording of which perf lost records.
void case_record_without_loss(Case *subject);

// Whether `perf record --call-graph dwarf` would give stacks that perfwalk can unwind.
bool case_can_unwind_copies(const Case *subject);

// Says that debuginfod can supply the module's files, if they have a build id and a server is known.
void case_offer_debuginfod(Case *subject);

// advice_builds.c: how to build the user's own module, in the words of the tool that built it.

typedef enum {
    REBUILD_WITH_LINES,
    REBUILD_WITH_FRAME_POINTERS,
    REBUILD_WITH_UNWIND_TABLES,
    REBUILD_WITH_BUILD_ID
} Rebuild;

// Adds the commands, and marks the fix as needing a new recording.
void case_rebuild(Case *subject, Rebuild change);
void advise_no_debug_info(Case *subject);

// advice_packages.c: how to install the debug symbols of a distribution's file, or of its kernel.
void case_install_debug_package(Case *subject);
void case_offer_kernel_package(Case *subject);

// advice_files.c: causes that lie in a module's files. The case has a Binary.
void advise_stripped(Case *subject);
void advise_absent_file(Case *subject); // Missing, unreadable or another build, whichever the Binary says.
void advise_symbol_gap(Case *subject);
void advise_unverified_binary(Case *subject);
void advise_incomplete_debug_info(Case *subject);

// advice_system.c: code that has no file of its own. The first two take any cause in a module of their kind.
void advise_kernel(Case *subject);
void advise_vdso(Case *subject);
void advise_guest(Case *subject);
void advise_no_mapping(Case *subject);

// advice_runtimes.c: code that a runtime generates, without names or without callers; and code that it interprets.
void advise_jit(Case *subject);
void advise_generated_frames(Case *subject);
void advise_interpreter(Case *subject, const Symbols *symbols, DiagnosisId diagnosis);

// Gives CAUSE_INTERPRETER to an interpreter's main loop, unless functions of its language are in the profile.
void advice_notice_interpreters(Symbols *symbols, const Recording *recording);

// advice_stacks.c: any cause of CAUSE_CLASS_STACK. The case's module is the one in which the stacks break.
void advise_stack(Case *subject);

// advice_windows.c: any cause in a MODULE_PE module or a PLATFORM_WINDOWS source.
void advise_on_windows(Case *subject);
