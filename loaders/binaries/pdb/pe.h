// A Windows binary (.exe, .dll, .sys): its identity, its code, and what it tells of its functions without a PDB.
// Addresses are RVAs. Texts and cursors point into the file's bytes.
#pragma once

#include "core/base/error.h"
#include "core/model/recording.h"
#include "loaders/binaries/pdb/codeview.h"

enum {
    PE_MACHINE_X86 = 0x14c,
    PE_MACHINE_X64 = 0x8664,
    PE_MACHINE_ARM64 = 0xaa64,
};

typedef struct {
    Span span; // One byte: an export has no size.
    Str name;
} PeExport;

// An entry of the unwind table. Functions that call nothing and leave the stack alone have none, nor has 32-bit x86.
typedef struct {
    Span span;
    uint32_t entry; // The start of the function of which this is a piece.
} PeRange;

typedef struct {
    Cursor file;
    uint16_t machine;
    uint32_t link_time, image_size;
    PdbIdentity pdb; // Without a name; not known if it was linked without a PDB.
    Str pdb_path;
    Sections sections;
    VEC(PeExport) exports;
    VEC(PeRange) ranges;
} Pe;

// Borrows the file's bytes. Returns NULL, with the reason, if they are not a binary that can be read.
Pe *pe_open(Cursor file, Error *error);

// From the address to the end of its section's bytes. The cursor has failed if there are none.
Cursor pe_bytes_from(const Pe *pe, uint32_t address);

void pe_close(Pe *pe);
