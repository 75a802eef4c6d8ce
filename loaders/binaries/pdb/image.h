// One Windows module, as far as its PDB and its binary can be found on this machine. Addresses are offsets from the
// image base (RVAs). One thread uses an image at a time.
#pragma once

#include "core/base/cursor.h"
#include "core/model/symbols.h"
#include "loaders/binaries/locate/search_paths.h"

typedef struct WindowsImage WindowsImage;

typedef enum {
    IMAGE_MACHINE_UNKNOWN = 0,
    IMAGE_MACHINE_X86 = 0x14c,
    IMAGE_MACHINE_X64 = 0x8664,
    IMAGE_MACHINE_ARM64 = 0xaa64,
} ImageMachine;

typedef struct {
    const char *binary_path, *pdb_path; // NULL for a file that was not found.
    ImageMachine machine;
    bool verified;     // The files are known to be of the recorded build, and not only to have its name.
    Cause pdb_refusal; // Why the files with the PDB's name were not taken, or none if there were none.
} ImageStatus;

typedef struct {
    Str name;            // Empty if only the range is known.
    uint32_t entry;      // Where the function begins.
    uint32_t start, end; // The piece of it that holds the address: a compiler may move cold code away from the entry.
} ImageFunction;

// Never NULL. Adds a line to `evidence`, unless that is NULL, for each identity and each place that was tried.
WindowsImage *windows_image_open(const Recording *recording, const Module *module, const SearchPaths *paths,
                                 StrBuf *evidence);
ImageStatus windows_image_status(const WindowsImage *image);

// From the PDB's procedures, its public symbols, or the binary's exports and unwind table. False if none covers the
// address. The name lasts until the image is closed.
bool windows_image_function(WindowsImage *image, uint32_t address, ImageFunction *function);

// The function at the address and the calls inlined there, outermost first, each with the file and line that it is at.
// Returns how many; 0 if the address has no name. The array lasts until the next call, and its texts until the image is
// closed. Rising addresses are the quickest.
size_t windows_image_frames(WindowsImage *image, uint32_t address, const NamedFrame **frames);

// The bytes of [start, end). The cursor has failed if the binary was not found or does not hold them.
Cursor windows_image_code(const WindowsImage *image, uint32_t start, uint32_t end);

void windows_image_close(WindowsImage *image);
