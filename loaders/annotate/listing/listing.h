// An annotation as rows to read, the same in the report and in the explorer.
#pragma once

#include "loaders/annotate/listing/annotation.h"

typedef enum {
    SHOW_SOURCE,
    SHOW_BOTH,
    SHOW_ASSEMBLY,
    SHOW_COUNT
} Show;

// What a row's index is of.
typedef enum {
    LISTING_FILE,        // A file.
    LISTING_BODY,        // A body.
    LISTING_GAP,         // Nothing: rows were left out.
    LISTING_SOURCE,      // A file.
    LISTING_CALL,        // A call.
    LISTING_DATA,        // The costliest instruction of a line that touches one field.
    LISTING_INLINED,     // The first instruction of a run from one inlined line.
    LISTING_INSTRUCTION, // An instruction.
} ListingKind;

typedef struct {
    ListingKind kind;
    uint32_t index;
    uint32_t file, number; // The source line that it belongs to. The file is NO_ID if there is none.
    uint32_t line;         // That line's row in the annotation, or NO_ID if it has no code.
    Heat heat;             // Zero unless the row is one of those that add up to the function.
    double part;           // Of a LISTING_CALL or LISTING_DATA: its part of the line.
} ListingRow;

typedef VEC(ListingRow) Listing;

// Released with vec_free.
Listing listing_make(const Annotation *annotation, Show show);

// What there is to show of `wanted`: assembly where there are no lines, and source where there is no code.
Show listing_possible(const Annotation *annotation, Show wanted);

// True if the text of the function's own source was found.
bool listing_has_source(const Annotation *annotation);

// The rows that have heat, hottest first. Released with vec_free.
IdVec listing_hottest(const Listing *listing);

// "source", "both" or "asm".
const char *show_name(Show show);
