// A type as rows: its members with their places, the holes between them, and where cache lines begin.
#pragma once

#include "loaders/annotate/types/types.h"

#define CACHE_LINE_SIZE 64u

typedef enum {
    LAYOUT_MEMBER,
    LAYOUT_HOLE,
    LAYOUT_CACHE_LINE // As if the object began at the start of one.
} LayoutKind;

typedef struct {
    LayoutKind kind;
    uint32_t depth;
    uint64_t offset, size; // From the start of the outermost type, in the first element of any array.
    const char *name, *type, *path;
    bool is_named; // It ends its path; a base class has that of the record around it.
    bool overlaid; // It shares its bytes with other members.
    double reads, writes;
} LayoutRow;

typedef VEC(LayoutRow) Layout;

// The cost of the accesses to one field, as field_find names it.
typedef struct {
    uint64_t offset;
    const char *path;
    double reads, writes;
} FieldUse;

// A member that is a record is opened if it has a cost. An access that may be to any of several members counts for
// each. Texts are put in the arena, and the rows are released with vec_free.
Layout layout_make(Types *types, TypeId type, const FieldUse *uses, size_t count, Arena *arena);

bool layout_row_holds(const LayoutRow *row, uint64_t offset, const char *path);
