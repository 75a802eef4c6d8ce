// One diagnosis with what is known of its module, and the phrases that the advice for several causes shares.
#pragma once

#include "loaders/advice/provenance.h"
#include "loaders/binaries/naming.h"

typedef struct {
    Advice *advice;
    const char *name; // The module's, or "this code".
    Identity identity;
    Binary *binary; // NULL if the cause cannot lie in a file.
    Provenance provenance;
    Packages *packages;
    Arena arena;
} Case;

// Each call adds sentences. A command stands on a line of its own.
PRINTF_LIKE(2, 3) void case_reason(Case *subject, const char *format, ...);
PRINTF_LIKE(2, 3) void case_fix(Case *subject, const char *format, ...);
PRINTF_LIKE(2, 3) void case_command(Case *subject, const char *format, ...);

// The command that opens the same recording with further options.
void case_reopen(Case *subject, const char *options);

// How a new recording differs from this one. What is left zero stays as it was, and so does the event.
typedef struct {
    const char *stacks;  // perf's option for call stacks. If there were none, they are recorded in the best way.
    const char *options; // Further ones.
    unsigned slower;     // Divides the rate.
} Retake;

// The command that records again. It marks the fix as needing a new recording.
void case_record(Case *subject, Retake retake);

// The same, with its sentence, for a recording of which perf lost records.
void case_record_without_loss(Case *subject);

// Whether `perf record --call-graph dwarf` would give stacks that perfwalk can unwind.
bool case_can_unwind_copies(const Case *subject);

// The text as one word for the shell. It lasts as long as the case.
const char *case_quote(Case *subject, Str text);

// The value of one of the source's facts, or the empty text.
Str case_fact(const Case *subject, const char *label);

// The number with which a fact begins, or 0.
uint64_t case_numeric_fact(const Case *subject, const char *label);

// How to rebuild the module, in the terms of its language: with these compiler flags, or these variables for Cargo.
void case_rebuild_with(Case *subject, const char *c_flags, const char *cargo_settings);

// Says that debuginfod can supply the module's files, if they have a build id and a server is known.
void case_offer_debuginfod(Case *subject);
