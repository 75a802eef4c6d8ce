// The members of a zip archive, through minizip.
#pragma once

#include "loaders/input/input.h"

typedef struct Archive Archive;

// Borrows the input. Returns NULL, with the reason, if it has no directory of members.
Archive *archive_open(const Input *input, Error *error);

// Moves to the first member, or the next, and gives its name, which lasts until the next call. NULL after the last.
const char *archive_next(Archive *archive);

// Whether archive_next stopped before the last member.
bool archive_list_damaged(const Archive *archive);

// Unpacks the current member. The result is the caller's to close.
Input *archive_unpack(Archive *archive, Progress *progress, Error *error);

void archive_close(Archive *archive);
