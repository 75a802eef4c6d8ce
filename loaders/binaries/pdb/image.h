// The Windows half of a Binary: one module, as far as its PDB and its binary can be found on this machine. Addresses
// are offsets from the image base (RVAs). Any thread may call any function, and texts last until the image is closed.
#pragma once

#include "loaders/binaries/dwarf/debug_info.h"
#include "loaders/binaries/locate/directory_index.h"
#include "loaders/binaries/locate/identity.h"

typedef struct WindowsImage WindowsImage;

typedef struct {
    const char *binary_path, *pdb_path; // NULL for a file that was not found.
    uint16_t machine;                   // An EM_ value, as for ELF.
    bool verified;     // The files are known to be of the recorded build, and not only to have its name.
    Cause pdb_refusal; // Why the files with the PDB's name were not taken, or none if there were none.
} ImageStatus;

typedef struct {
    Str name;            // Empty if only the range is known.
    uint32_t entry;      // Where the function begins.
    uint32_t start, end; // The piece of it that holds the address: a compiler may move cold code away from the entry.
} ImageFunction;

// Never NULL. Adds a line to `evidence` for each identity and each place that was tried.
WindowsImage *windows_image_open(const Identity *identity, const SearchPaths *paths, DirectoryIndex *index,
                                 StrBuf *evidence);
ImageStatus windows_image_status(const WindowsImage *image);

// From the PDB's procedures, its public symbols, or the binary's exports and unwind table. False if none covers the
// address.
bool windows_image_function(WindowsImage *image, uint32_t address, ImageFunction *function);

// The function at each address and the calls inlined there, with their lines. Rising addresses are the quickest.
DebugFrames windows_image_frames(WindowsImage *image, const uint64_t *addresses, size_t count, Progress *progress);

// The bytes from an address to the end of its section. Empty if there are none.
Cursor windows_image_code(const WindowsImage *image, uint32_t address);

// Accepts NULL.
void windows_image_close(WindowsImage *image);
