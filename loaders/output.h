// The one way out. A file is written whole or not at all: it gets its name only when it is complete. It never takes
// the place of an input, a read-only file, or a file that it cannot have been meant for, and it keeps the owner and the
// mode of the file that it replaces. A name for an open descriptor, such as /dev/stderr, is written to, not replaced.
// Another user's link or pipe is refused, and so is their file in a shared folder.
#pragma once

#include "loaders/formats/common/format.h"
#include "loaders/system/new_file.h"
#include "loaders/system/safe_path.h"

#include <limits.h>

typedef struct {
    const char *format;        // The name of the format that will be written.
    const LoadOptions *inputs; // Every file and folder that these name is spared. May be NULL.
    bool keep_old;             // An earlier file is always kept, as PATH.old; the one before moves to PATH.old.2.
    bool confirmed;            // The user has agreed to replace this very file.
    bool is_private;           // Only its owner may read a new file.
} OutputRules;

typedef struct {
    FILE *stream;
    char *path;      // NULL for standard output.
    char *temporary; // A name by which a child can open the stream's file. NULL for a pipe, device or descriptor.
    SafePlace place;
    NewFile *file;
    bool keep_old;
    char kept[PATH_MAX]; // After output_commit: the earlier file's new name, to tell the user; or empty.
} Output;

// NULL or "-" is standard output, which needs no rules. Call it before long work, so that a refusal costs nothing. The
// temporary file is removed even if the process dies of a signal.
bool output_open(Output *output, const char *path, const OutputRules *rules, Error *error);

// Makes the file PATH.ENDING, as in ".failed", and leaves what is at PATH alone. `path` then holds the new name.
void output_add_ending(Output *output, const char *ending);

// Both release the output. output_commit fails, and leaves nothing behind, if any write failed. A complete file that
// cannot be given its name stays, and the error names it.
bool output_commit(Output *output, Error *error);
void output_abandon(Output *output);

// Opens the output, writes the analysis in the rules' format, and commits it.
bool output_export(Output *output, Analysis *analysis, const char *path, const OutputRules *rules, Progress *progress,
                   Error *error);
