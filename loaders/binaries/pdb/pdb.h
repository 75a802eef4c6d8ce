// Looks addresses up in a PDB. Its parts are read when they are first needed, so one thread uses a Pdb at a time.
// Addresses are RVAs, and texts last until pdb_close.
#pragma once

#include "core/base/error.h"
#include "core/model/symbols.h"
#include "loaders/binaries/pdb/codeview.h"

typedef struct Pdb Pdb;
typedef VEC(NamedFrame) NamedFrames;

typedef struct {
    Str name;
    uint32_t entry;
    Span span;
} PdbSymbol;

// Borrows the file's bytes. Returns NULL, with the reason, if they are not a PDB that can be read.
Pdb *pdb_open(Cursor file, Error *error);

// Call this once before any look-up. The PDB of an NGEN image does not say where its sections lie, which the binary's
// own, if it is at hand, or else the size of the image must settle.
bool pdb_place(Pdb *pdb, const Sections *of_binary, uint32_t image_size, Error *error);

// Whether the file has every block that its header counts.
bool pdb_is_whole(const Pdb *pdb);

const PdbIdentity *pdb_identity(const Pdb *pdb);
uint16_t pdb_machine(const Pdb *pdb);

bool pdb_procedure(Pdb *pdb, uint32_t address, PdbSymbol *symbol);

// A public symbol has a mangled name and no size. It is taken to reach the next one, but never past the end of its
// procedure or of the code that its object file gave.
bool pdb_public(Pdb *pdb, uint32_t address, PdbSymbol *symbol);

// Adds the procedure at the address and the calls inlined there, outermost first; nothing if there is no procedure.
void pdb_frames(Pdb *pdb, uint32_t address, NamedFrames *frames);

void pdb_close(Pdb *pdb);
