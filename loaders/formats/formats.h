// The table of formats.
#pragma once

#include "loaders/formats/common/format.h"

// Returns NULL past the last.
const Format *formats_at(size_t index);

// These return NULL if there is none.
const Format *formats_find(const char *name);
const Format *formats_recognise(const Input *input);

// The format that `name` gives or, if that is NULL, the one that is recognised. Failing that, the error says what the
// input is instead.
const Format *formats_choose(const Input *input, const char *name, Error *error);

// Adds the names of the formats that can be loaded, or written, separated by commas.
void formats_list(StrBuf *out, bool writable);
