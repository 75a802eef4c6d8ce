// A file format: how to recognise it, load it and write it. Each is one row of the table in formats.c.
#pragma once

#include "core/model/builder.h"
#include "core/query/analysis.h"
#include "loaders/binaries/locate/search_paths.h"
#include "loaders/input/input.h"

#include <stdio.h>

typedef struct Binaries Binaries;

// Owns its texts, any of which may be NULL.
typedef struct {
    PathList files;
    bool diff;    // The two files are before and after.
    char *format; // --format.
    SearchPaths paths;
    bool no_join;
    char *target_dir, *timings;
} LoadOptions;

// What a loader is given. The builder's source has begun. The input is only read, and may be loaded again later.
typedef struct {
    const Input *input;
    const LoadOptions *options;
    Binaries *binaries;
    Builder *builder;
    Progress *progress;
} Load;

// The surest format loads the file; among equals, the first in the table.
typedef enum {
    SNIFF_NO,
    SNIFF_MAYBE, // Nothing speaks against it, as for collapsed stacks.
    SNIFF_LIKELY,
    SNIFF_SURE // A magic number or an unmistakable header.
} Sniff;

typedef struct {
    const char *name;    // For --format, --to and the JSON key `format`.
    const char *summary; // A few words for --help.

    // Quick, and also asked about directories. A format that can only be written has neither function.
    Sniff (*sniff)(const Input *input);
    // Damaged input gives what can be read, and a note. It fails only if nothing can be, or when cancelled.
    bool (*load)(const Load *load, Error *error);

    bool grows; // The samples that it has added so far make a true profile of the first part of the file.

    // Writes what the analysis selects, or is NULL. The caller checks the stream for write errors.
    bool (*write)(Analysis *analysis, FILE *out, Progress *progress, Error *error);
    const char *extension; // Of the files that it writes.
} Format;
