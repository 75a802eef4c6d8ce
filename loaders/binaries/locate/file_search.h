// Finds a module's files and proves that they are the ones that were recorded. A file whose build id differs is never
// taken. Every path tried goes into the evidence, with what became of it.
#pragma once

#include "loaders/binaries/elf/elf_file.h"
#include "loaders/binaries/locate/directory_index.h"
#include "loaders/binaries/locate/identity.h"

// One search. Only the first three fields need to be set.
typedef struct {
    const SearchPaths *paths;
    DirectoryIndex *index;
    StrBuf *evidence;

    StrPool tried;
    bool met_unreadable, met_other_build;
    bool met_other_inode; // The file at the recorded path was there during the recording, and is not the one that ran.
    char *process_root;   // The root of the container in which the file was found, or NULL.
    bool doubted;         // The file that was taken may have changed since the recording.
} FileSearch;

// All of these return NULL if nothing is found. The file is the caller's to close.

// `processes` are the ids of those that mapped the module.
ElfFile *file_search_binary(FileSearch *search, const Identity *identity, const IdVec *processes);

// A file with DWARF or, failing that, with a symbol table that `binary` lacks. `binary` may be NULL.
ElfFile *file_search_debug_file(FileSearch *search, const Identity *identity, const ElfFile *binary);

// The file in which dwz put what several debug files share. `link` is the content of .gnu_debugaltlink.
ElfFile *file_search_shared_file(FileSearch *search, const ElfFile *debug, Cursor link);

// The build id in a .gnu_debugaltlink.
BuildId file_search_shared_id(Cursor link);

// Opens a candidate, unless it was tried before. Says in the evidence why it cannot be opened.
ElfFile *file_search_open(FileSearch *search, const char *path);

// Adds "PATH: VERDICT" to the evidence.
PRINTF_LIKE(3, 4) void file_search_tell(FileSearch *search, const char *path, const char *verdict, ...);

// Says in the evidence why a path could not be opened, from errno.
void file_search_tell_failure(FileSearch *search, const char *path, int error_number);

// False if the path has come up before.
bool file_search_is_new(FileSearch *search, const char *path);

void file_search_free(FileSearch *search);
