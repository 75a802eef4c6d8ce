// The compound file ([MS-CFB]) that some versions of Visual Studio save a .diagsession as. Its streams hold the
// session's files, each as a run of packed chunks.
#pragma once

#include "loaders/input/input.h"

#define COMPOUND_MAGIC "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"

typedef struct Compound Compound;

// Borrows the input. Returns NULL, with the reason, if its header is damaged.
Compound *compound_open(const Input *input, Error *error);

// Moves to the first stream, or the next, and gives its name, which lasts until the next call. NULL after the last.
const char *compound_next(Compound *compound);

// Whether the list of streams ends early.
bool compound_list_damaged(const Compound *compound);

// The current stream's content, unpacked if it is in chunks. Where a later part is damaged, the result is what came
// before, and has a note. It is the caller's to close.
Input *compound_unpack(Compound *compound, Progress *progress, Error *error);

void compound_close(Compound *compound);
