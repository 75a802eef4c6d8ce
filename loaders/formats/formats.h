// The table of formats.
#pragma once

#include "loaders/formats/common/format.h"

// Returns NULL past the last.
const Format *formats_at(size_t index);

// These return NULL if there is none.
const Format *formats_find(const char *name);
const Format *formats_recognise(const Input *input);

// Adds the names of the formats that can be loaded, or written, separated by commas.
void formats_list(StrBuf *out, bool writable);
