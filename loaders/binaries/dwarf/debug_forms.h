// How DWARF encodes entries: the forms of values, and the abbreviations that list each entry's forms.
#pragma once

#include "core/base/cursor.h"
#include "core/base/vec.h"

// What a unit's header says of the sizes of its values.
typedef struct {
    uint16_t version;
    uint8_t address_size, offset_size;
} DebugSizes;

// A value as it is stored: a constant, an address, an offset or an index. For DW_FORM_string, where the text begins.
typedef struct {
    uint64_t number;
    uint16_t form; // 0 if there is no value.
} DebugValue;

// An unsigned number of 1 to 8 bytes.
uint64_t debug_read_number(Cursor *cursor, size_t size);

// Reads the length with which a unit or a table begins, which also tells the size of its offsets. The result is a
// cursor with the same positions that ends where the unit does; `cursor` steps over the unit.
Cursor debug_read_unit(Cursor *cursor, uint8_t *offset_size);

// An unknown form fails the cursor.
DebugValue debug_read_value(Cursor *cursor, uint64_t form, DebugSizes sizes);

typedef struct {
    uint16_t name, form;
    int64_t constant; // For DW_FORM_implicit_const.
} AbbreviatedAttribute;

typedef struct {
    uint64_t code;
    uint16_t tag;
    bool has_children;
    bool fixed_size;                    // An entry's size follows from the next three, so it is skipped in one step.
    uint16_t bytes, addresses, offsets; // How many of each.
    uint32_t first, count;              // Its attributes in the table.
} Abbreviation;

typedef struct {
    VEC(Abbreviation) rows; // By code.
    VEC(AbbreviatedAttribute) attributes;
} Abbreviations;

Abbreviations abbreviations_read(Cursor *cursor);

// Returns NULL for an unknown code.
const Abbreviation *abbreviations_find(const Abbreviations *table, uint64_t code);
void abbreviations_free(Abbreviations *table);
