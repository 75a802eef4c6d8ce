// The framing that a PDB's symbols and types share, and the sections by which they give addresses.
#pragma once

#include "core/base/cursor.h"
#include "loaders/binaries/pdb/spans.h"

#define SECTION_HEADER_SIZE 40

typedef struct {
    uint16_t kind;
    Cursor body;
} CodeViewRecord;

// Takes one record off a stream. False at the end, and at a record that is cut short.
static inline bool codeview_next(Cursor *stream, CodeViewRecord *record) {
    if (!cursor_left(stream))
        return false;
    uint16_t length = cursor_u16(stream);
    record->body = cursor_split(stream, length);
    record->kind = cursor_u16(&record->body);
    return !record->body.failed;
}

// Steps to the next multiple of four bytes, or to the end.
static inline void codeview_align(Cursor *stream) {
    cursor_skip(stream, MIN(-stream->position & 3, cursor_left(stream)));
}

// A section header, as both a binary and its PDB hold them.
typedef struct {
    Span span;
    uint32_t file_offset, file_size;
    bool executable;
} Section;

typedef VEC(Section) Sections;

void sections_read(Sections *sections, Cursor headers);

// Sections are numbered from 1. False unless the place is in a section of code.
bool sections_code_address(const Sections *sections, uint16_t number, uint32_t offset, uint32_t *address);

// The same for a place that a record gives as an offset and then a section number.
bool sections_read_address(const Sections *sections, Cursor *record, uint32_t *address);
