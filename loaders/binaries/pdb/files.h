// Chooses a module's binary and PDB among the files that have their names, by holding each against what was recorded.
#pragma once

#include "loaders/binaries/locate/directory_index.h"
#include "loaders/binaries/locate/identity.h"
#include "loaders/binaries/pdb/pdb.h"
#include "loaders/binaries/pdb/pe.h"
#include "loaders/input/input.h"

// Either file may be absent, and its two members are then NULL.
typedef struct {
    Input *pe_input, *pdb_input;
    Pe *pe;
    Pdb *pdb;
    bool verified;     // The profile identifies the build, and the files are of it.
    Cause pdb_refusal; // Why the files with the PDB's name were not taken, or none if there were none.
} ModuleFiles;

// Adds a line to `evidence` for each identity and each place that was tried.
ModuleFiles module_files_find(const Identity *module, const SearchPaths *paths, DirectoryIndex *index,
                              StrBuf *evidence);

// The name that the profile gives the module's PDB, or else the one that a linker would. Released with free().
char *module_pdb_name(const Identity *module);

Str module_binary_name(const Identity *module);

// What a symbol store files a binary under: its time stamp and size. `key` has PE_KEY_SIZE bytes.
#define PE_KEY_SIZE 17
void module_binary_key(const Identity *module, char *key);

// Whether the input is the whole PDB, or the binary, of a module whose build is known.
bool module_file_fits(const Identity *module, const Input *input, bool is_pdb, Error *error);

void module_files_close(ModuleFiles *files);
