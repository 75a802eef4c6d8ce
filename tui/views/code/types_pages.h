// The three levels of the Types view: the ranking of types, one type's layout, and the places that touch a field.
#pragma once

#include "loaders/annotate/types/type_profile.h"
#include "tui/explorer/explorer.h"

typedef enum {
    TYPES_RANKING, // Its rows are the types, and then the reasons for having none.
    TYPES_LAYOUT,
    TYPES_SITES,
    TYPES_LEVEL_COUNT
} TypesLevel;

typedef struct {
    TypeProfile *profile; // NULL until the first is ready.
    Untyped reasons[UNTYPED_COUNT];
    TypesLevel level;
    List lists[TYPES_LEVEL_COUNT];
    Sites sites;        // Of the deepest level,
    StrBuf sites_title; // and what they touch.
} TypesPages;

// The type under the ranking's cursor, or NULL on a reason; and the reverse.
static inline const TypeCost *types_pages_type(const TypesPages *pages) {
    size_t row = pages->lists[TYPES_RANKING].cursor;
    return row < pages->profile->types.count ? &pages->profile->types.items[row] : NULL;
}

static inline Untyped types_pages_reason(const TypesPages *pages, size_t row) {
    return row < pages->profile->types.count ? UNTYPED_NONE : pages->reasons[row - pages->profile->types.count];
}

void types_pages_draw(TypesPages *pages, const Explorer *explorer, Area area, Footer *footer);
