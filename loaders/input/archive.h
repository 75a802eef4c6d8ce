// The members of a zip, tar or cabinet archive, in the order in which they are stored, through libarchive. A tar may
// be packed with gzip, bzip2, xz or zstd. Names come from the archive: never use one as a path without checking it.
#pragma once

#include "loaders/input/input.h"

#include <stdio.h>

typedef struct Archive Archive;

// Borrows the input. Returns NULL, with the reason, if it is no archive.
Archive *archive_open(const Input *input, Error *error);

// Moves to the first file or link, or the next, and gives its name, which lasts until the next call. NULL after the
// last. Folders and devices are passed over.
const char *archive_next(Archive *archive);

// What the current member links to: from its own folder if the link is symbolic, else from the archive's top. NULL if
// it is a file.
const char *archive_link(const Archive *archive, bool *is_symbolic);

// Whether members may be missing, because the archive is damaged or cut short.
bool archive_list_damaged(const Archive *archive);

// Opens the current member as input_open opens a file. The result is the caller's to close.
Input *archive_unpack(Archive *archive, Progress *progress, Error *error);

// Writes the current member's own bytes. The caller checks the stream for write errors.
bool archive_extract(Archive *archive, FILE *out, Progress *progress, Error *error);

void archive_close(Archive *archive);
