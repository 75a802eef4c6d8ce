// The names of inlined functions. An inline site refers to a record of the PDB's id stream, which has the bare name and
// refers on to a namespace there or to a class in the type stream.
#pragma once

#include "core/base/strpool.h"
#include "loaders/binaries/pdb/msf.h"

typedef struct {
    bool indexed;
    uint32_t first; // The index of the first record.
    Cursor records;
    IdVec offsets;
} RecordTable;

// Zeroed but for `msf`, it is ready.
typedef struct {
    Msf *msf;
    RecordTable ids, types;
    IdMap known; // From an id to its name in `names`.
    StrPool names;
} Inlinees;

// The qualified name, until inlinees_free; empty if the PDB does not have it.
Str inlinees_name(Inlinees *inlinees, uint32_t id);

void inlinees_free(Inlinees *inlinees);
