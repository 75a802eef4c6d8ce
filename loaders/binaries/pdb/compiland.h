// What a PDB holds about one object file: its procedures and its line tables.
#pragma once

#include "core/base/hash.h"
#include "loaders/binaries/pdb/codeview.h"

typedef struct {
    Span span;
    uint32_t entry; // Differs from the span's start for a piece that was split off its procedure.
    Str name;
    uint32_t inner_start, inner_end; // The records nested in it, as offsets in the compiland's symbols.
} Procedure;

typedef struct {
    uint32_t file; // An offset in the compiland's table of checksums, or NO_ID.
    uint32_t line; // 0 if unknown.
} PdbLine;

typedef struct {
    Span span;
    PdbLine source;
} LineSpan;

typedef struct {
    Cursor symbols, subsections;
    VEC(Procedure) procedures;

    bool has_lines;
    Cursor checksums;
    VEC(LineSpan) lines;
    VEC(PdbLine) declarations; // Where each inlined function begins.
    IdMap declaration_of;      // By the inlined function's id.
} Compiland;

// Both fill a compiland that is zeroed but for `symbols` and `subsections`. Damage ends a table early.
void compiland_read_procedures(Compiland *compiland, const Sections *sections);
void compiland_read_lines(Compiland *compiland, const Sections *sections);

// The line of the procedure itself: for inlined code, that of the outermost call.
PdbLine compiland_line(const Compiland *compiland, uint32_t address);
PdbLine compiland_declaration(const Compiland *compiland, uint32_t inlinee);

// `strings` is the text of the PDB's string table.
Str compiland_file_name(const Compiland *compiland, Cursor strings, uint32_t file);

void compiland_free(Compiland *compiland);
