// The table of options, which feeds the parser, --help and the completions.
#pragma once

#include "tui/cli/options.h"

typedef struct Option {
    const char *section; // Set on the first option of each part of --help.
    const char *name;    // Without the dashes.
    char letter;         // Or 0.
    const char *value;   // A word such as DIR, or the choices as a|b; NULL for a switch.
    const char *summary;
    const char *commands; // The only ones that take it, separated by spaces; NULL for all.

    // Stores the value in `field`, which lies at `offset` in the Options. Returns false if it is not valid.
    bool (*store)(const struct Option *option, void *field, const char *value, Error *error);
    size_t offset;
} Option;

// Returns NULL past the last.
const Option *option_at(size_t index);

// Adds the values that the option can take, separated by spaces; nothing if they are not a fixed set.
void option_add_choices(const Option *option, StrBuf *out);

bool option_suits(const Option *option, const char *command);
