// A file that gets its name only when it is complete. Until then it is NAME.RANDOM.part in the same folder, and is
// removed even if the process dies of a signal. No link is followed, neither at its name nor at an earlier file's.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct NewFile NewFile;

// `folder` comes from safe_path.h, and stays the caller's. Returns NULL, with errno set, on failure.
NewFile *new_file_open(int folder, const char *name, mode_t mode);

int new_file_descriptor(const NewFile *file);
const char *new_file_part_name(const NewFile *file);

// Both give the file its name in that folder, or fail with errno set and lose nothing.
// The first replaces what has that name. The second loses nothing, even to another run at the same time: that becomes
// NAME.old, NAME.old becomes NAME.old.2, and so on up to the first free name.
bool new_file_replace(NewFile *file, const char *name);
bool new_file_succeed(NewFile *file, const char *name, bool *kept_old);

// NAME for age 0, NAME.old for 1, and then NAME.old.AGE. Released with free().
char *new_file_old_name(const char *name, unsigned age);

// From now on the file stays, even without its name.
void new_file_keep(NewFile *file);

// Removes a file that has neither been named nor kept. Accepts NULL, and leaves errno alone.
void new_file_free(NewFile *file);
