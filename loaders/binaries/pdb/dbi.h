// A PDB's table of contents, from its information stream and its debug information (DBI) stream.
#pragma once

#include "core/model/recording.h"
#include "loaders/binaries/pdb/codeview.h"
#include "loaders/binaries/pdb/msf.h"

typedef struct {
    uint16_t stream;
    uint32_t symbols_size, old_lines_size, subsections_size; // The parts of the stream, in order.
} CompilandEntry;

// Code that one object file gave to the binary.
typedef struct {
    Span span;
    uint32_t compiland;
} Contribution;

// Some of Microsoft's binaries are rearranged after linking, and their PDBs describe the layout before that.
typedef struct {
    Span span;
    uint32_t original; // Where the span's start was; 0 for code that was added.
} Move;

typedef struct {
    PdbIdentity identity; // Without a name.
    uint16_t machine;
    uint32_t strings_stream, globals_stream;
    Sections sections;
    IdVec section_sizes; // All that an NGEN image's PDB says of its sections: see dbi_place_sections.
    VEC(CompilandEntry) compilands;
    VEC(Contribution) contributions;
    VEC(Move) moves;
} Dbi;

// Fills a zeroed Dbi. Call dbi_free whether or not this succeeds.
bool dbi_read(Dbi *dbi, Msf *msf, Error *error);

// Gives sections to a PDB that has only their sizes: those of the binary, which may be NULL, or else the layout that
// adds up to the size of the image.
bool dbi_place_sections(Dbi *dbi, const Sections *of_binary, uint32_t image_size);

void dbi_free(Dbi *dbi);
