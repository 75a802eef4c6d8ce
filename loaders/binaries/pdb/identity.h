// What ties a PDB to a build: a GUID and an age, which the linker writes into both the binary and the PDB.
#pragma once

#include "core/model/recording.h"

#define PDB_KEY_SIZE 41

bool pdb_identity_known(const PdbIdentity *identity);

// Names are not compared.
bool pdb_identity_equal(const PdbIdentity *a, const PdbIdentity *b);

// The spelling of symbol stores and of Breakpad: the GUID's 32 hex digits, then the age's. `key` has PDB_KEY_SIZE
// bytes.
void pdb_identity_to_key(const PdbIdentity *identity, char *key);
bool pdb_identity_from_key(Str key, PdbIdentity *identity);
