// One diagnosis with what is known of its module, and the phrases that the advice for several causes shares.
#pragma once

#include "loaders/symbols/naming.h"
#include "loaders/symbols/provenance.h"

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

// The command that records again with these options of perf's. It marks the fix as needing a new recording only if it
// is the `only_way`.
void case_record(Case *subject, const char *options, bool only_way);

// The text as one word for the shell. It lasts as long as the case.
const char *case_quote(Case *subject, Str text);

// The value of one of the source's facts, or the empty text.
Str case_fact(const Case *subject, const char *label);

// How to rebuild the module, in the terms of its language: with these compiler flags, or with these of rustc's.
void case_rebuild_with(Case *subject, const char *c_flags, const char *rust_flags);

// Says that debuginfod can supply the module's files, if they have a build id and a server is known.
void case_offer_debuginfod(Case *subject);
