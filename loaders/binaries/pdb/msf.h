// The container of a PDB: numbered streams, each scattered over blocks of the file.
#pragma once

#include "core/base/arena.h"
#include "core/base/cursor.h"
#include "core/base/error.h"
#include "core/base/vec.h"

typedef struct {
    uint32_t size;
    Cursor blocks;        // Their numbers, in the directory.
    const uint8_t *bytes; // NULL until the stream is first read.
} MsfStream;

typedef struct {
    Cursor file;
    uint32_t block_size;
    VEC(MsfStream) streams;
    Arena arena;
} Msf;

// Borrows the file's bytes. Call msf_close whether or not this succeeds.
bool msf_open(Msf *msf, Cursor file, Error *error);

// The stream's bytes in one piece, until msf_close. The cursor has failed if the stream is absent or damaged.
Cursor msf_stream(Msf *msf, uint32_t index);

void msf_close(Msf *msf);
