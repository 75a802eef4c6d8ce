// Why something failed. A function that can fail returns false or NULL and fills the caller's Error.
#pragma once

#include "core/base/str.h"

typedef struct {
    char file[512]; // Empty until a caller that knows it fills it in.
    char place[48]; // "line 12", "offset 0x40", or empty.
    char what[512];
    char remedy[512];
} Error;

// These return false, so that a caller can return their result. `what` and `remedy` are lower-case phrases without a
// full stop; `remedy` may be NULL only where the user can do nothing.
PRINTF_LIKE(3, 4) bool error_set(Error *error, const char *remedy, const char *what, ...);
PRINTF_LIKE(4, 5) bool error_set_line(Error *error, size_t line, const char *remedy, const char *what, ...);
PRINTF_LIKE(4, 5) bool error_set_offset(Error *error, uint64_t offset, const char *remedy, const char *what, ...);

static inline bool error_set_cancelled(Error *error) {
    error_set(error, NULL, "cancelled");
    return false;
}

// Names the file, unless the error already names one.
bool error_in_file(Error *error, const char *file);

// Adds "FILE: PLACE: WHAT; REMEDY" as one line that is safe to show on a terminal.
void error_describe(const Error *error, StrBuf *out);
