#include "core/base/error.h"

#include "core/base/utf8.h"

#include <inttypes.h>
#include <stdio.h>

// The arguments may point into the error itself, where a caller adds to a callee's reason.
PRINTF_LIKE(3, 0) static void fill(Error *error, const char *remedy, const char *what, va_list arguments) {
    Error fresh = {0};
    vsnprintf(fresh.what, sizeof fresh.what, what, arguments);
    snprintf(fresh.remedy, sizeof fresh.remedy, "%s", remedy ? remedy : "");
    *error = fresh;
}

bool error_set(Error *error, const char *remedy, const char *what, ...) {
    va_list arguments;
    va_start(arguments, what);
    fill(error, remedy, what, arguments);
    va_end(arguments);
    return false;
}

bool error_set_line(Error *error, size_t line, const char *remedy, const char *what, ...) {
    va_list arguments;
    va_start(arguments, what);
    fill(error, remedy, what, arguments);
    va_end(arguments);
    snprintf(error->place, sizeof error->place, "line %zu", line);
    return false;
}

bool error_set_offset(Error *error, uint64_t offset, const char *remedy, const char *what, ...) {
    va_list arguments;
    va_start(arguments, what);
    fill(error, remedy, what, arguments);
    va_end(arguments);
    snprintf(error->place, sizeof error->place, "offset 0x%" PRIx64, offset);
    return false;
}

bool error_in_file(Error *error, const char *file) {
    if (!error->file[0])
        snprintf(error->file, sizeof error->file, "%s", file);
    return false;
}

static void add_part(StrBuf *out, const char *before, const char *part, const char *after) {
    if (!*part)
        return;
    strbuf_add_text(out, before);
    utf8_add_inert(out, str_from(part), false);
    strbuf_add_text(out, after);
}

void error_describe(const Error *error, StrBuf *out) {
    add_part(out, "", error->file, ": ");
    add_part(out, "", error->place, ": ");
    add_part(out, "", error->what, "");
    add_part(out, "; ", error->remedy, "");
}
