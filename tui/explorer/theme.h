// How things look on this terminal. Colours suit light and dark backgrounds alike, and no mark depends on them.
#pragma once

#include <stdbool.h>

#define STYLE_TILE_COUNT 8

typedef enum {
    STYLE_PLAIN,
    STYLE_FAINT,
    STYLE_STRONG,
    STYLE_HEADING,
    STYLE_CURSOR,
    STYLE_KEY,
    STYLE_BAR,
    STYLE_HOT,     // Also what grew, in a diff.
    STYLE_GOOD,    // Also what shrank.
    STYLE_WARNING, // Unresolved frames, and messages that something failed.
    STYLE_MATCH,
    // Filled boxes, as in the flame graph.
    STYLE_TILE_NEUTRAL,
    STYLE_TILE_UNRESOLVED,
    STYLE_TILE_MATCH,
    STYLE_TILE_GREW,
    STYLE_TILE_SHRANK,
    STYLE_TILE, // The first of STYLE_TILE_COUNT colours without a meaning of their own.
    STYLE_COUNT = STYLE_TILE + STYLE_TILE_COUNT
} Style;

// All but `hot` are one column wide.
typedef struct {
    const char *open, *closed, *below, *ellipsis, *nothing, *path, *times, *hot, *current, *sorted, *pointer;
    const char *rule, *trunk, *fork, *last_fork, *edge, *queued;
    const char *bar[9];   // By eighths filled from the left,
    const char *level[9]; // and from the bottom.
} Glyphs;

typedef struct {
    bool ascii, coloured;
    const Glyphs *glyphs;
    unsigned attributes[STYLE_COUNT];
} Theme;

// The terminal must be open. NO_COLOR is honoured.
Theme theme_make(bool ascii);
