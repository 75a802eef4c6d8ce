#include "tui/explorer/theme.h"

#include <curses.h>
#include <stdlib.h>

static const Glyphs unicode_glyphs = {
    .open = "▾",
    .closed = "▸",
    .below = "↳",
    .ellipsis = "…",
    .nothing = "·",
    .path = "›",
    .times = "×",
    .hot = "◀ hot",
    .current = "◀",
    .sorted = "▾",
    .pointer = "▼",
    .rule = "─",
    .trunk = "│",
    .fork = "├",
    .last_fork = "└",
    .edge = "▏",
    .queued = "░",
    .bar = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"},
    .level = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"},
};

static const Glyphs ascii_glyphs = {
    .open = "-",
    .closed = "+",
    .below = "\\",
    .ellipsis = "~",
    .nothing = ".",
    .path = ">",
    .times = "x",
    .hot = "<- hot",
    .current = "<-",
    .sorted = "v",
    .pointer = "v",
    .rule = "-",
    .trunk = "|",
    .fork = "|",
    .last_fork = "`",
    .edge = "|",
    .queued = "q",
    .bar = {" ", ".", ".", ":", ":", ":", "#", "#", "#"},
    .level = {" ", ".", ".", ":", ":", "+", "+", "#", "#"},
};

enum {
    OWN = -1 // The terminal's own colour.
};

typedef struct {
    attr_t always, without_colour;
    short ink_8, paper_8, ink_256, paper_256;
} Look;

// Text takes red, green and magenta from the terminal's palette, which suits its background; yellow, cyan and blue are
// unreadable on one or the other. Tiles set both colours.
static const Look looks[STYLE_COUNT] = {
    [STYLE_PLAIN] = {A_NORMAL, 0, OWN, OWN, OWN, OWN},
    [STYLE_FAINT] = {A_DIM, 0, OWN, OWN, OWN, OWN},
    [STYLE_STRONG] = {A_BOLD, 0, OWN, OWN, OWN, OWN},
    [STYLE_HEADING] = {A_BOLD, 0, OWN, OWN, OWN, OWN},
    [STYLE_CURSOR] = {A_REVERSE, 0, OWN, OWN, OWN, OWN},
    [STYLE_KEY] = {A_BOLD, 0, OWN, OWN, 31, OWN},
    [STYLE_BAR] = {A_NORMAL, 0, COLOR_RED, OWN, 166, OWN},
    [STYLE_HOT] = {A_NORMAL, A_BOLD, COLOR_RED, OWN, COLOR_RED, OWN},
    [STYLE_GOOD] = {A_NORMAL, 0, COLOR_GREEN, OWN, COLOR_GREEN, OWN},
    [STYLE_WARNING] = {A_NORMAL, A_BOLD, COLOR_MAGENTA, OWN, COLOR_MAGENTA, OWN},
    [STYLE_MATCH] = {A_BOLD | A_UNDERLINE, 0, OWN, OWN, OWN, OWN},
    [STYLE_TILE_NEUTRAL] = {A_NORMAL, 0, COLOR_BLACK, COLOR_WHITE, 16, 250},
    [STYLE_TILE_UNRESOLVED] = {A_BOLD, 0, COLOR_WHITE, COLOR_MAGENTA, 231, 127},
    [STYLE_TILE_MATCH] = {A_BOLD | A_UNDERLINE, 0, COLOR_WHITE, COLOR_BLUE, 231, 26},
    [STYLE_TILE_GREW] = {A_NORMAL, A_BOLD, COLOR_BLACK, COLOR_RED, 16, 210},
    [STYLE_TILE_SHRANK] = {A_NORMAL, 0, COLOR_BLACK, COLOR_GREEN, 16, 114},
    [STYLE_TILE + 0] = {A_NORMAL, 0, COLOR_BLACK, COLOR_YELLOW, 16, 215},
    [STYLE_TILE + 1] = {A_NORMAL, 0, COLOR_BLACK, COLOR_GREEN, 16, 150},
    [STYLE_TILE + 2] = {A_NORMAL, 0, COLOR_BLACK, COLOR_CYAN, 16, 116},
    [STYLE_TILE + 3] = {A_NORMAL, 0, COLOR_BLACK, COLOR_RED, 16, 174},
    [STYLE_TILE + 4] = {A_NORMAL, 0, COLOR_BLACK, COLOR_YELLOW, 16, 222},
    [STYLE_TILE + 5] = {A_NORMAL, 0, COLOR_BLACK, COLOR_CYAN, 16, 147},
    [STYLE_TILE + 6] = {A_NORMAL, 0, COLOR_BLACK, COLOR_GREEN, 16, 108},
    [STYLE_TILE + 7] = {A_NORMAL, 0, COLOR_BLACK, COLOR_RED, 16, 180},
};

static bool theme_start_colours(void) {
    const char *no_colour = getenv("NO_COLOR");
    if ((no_colour && *no_colour) || !has_colors())
        return false;
    return start_color() == OK && use_default_colors() == OK && COLORS >= 8 && COLOR_PAIRS > STYLE_COUNT;
}

static attr_t theme_colour(short pair, const Look *look) {
    if ((COLORS == 256 ? look->ink_256 : look->ink_8) == OWN)
        return A_NORMAL;
    if (COLORS == 256)
        init_pair(pair, look->ink_256, look->paper_256);
    else
        init_pair(pair, look->ink_8, look->paper_8);
    return (attr_t)COLOR_PAIR(pair);
}

Theme theme_make(bool ascii) {
    Theme theme = {
        .ascii = ascii, .coloured = theme_start_colours(), .glyphs = ascii ? &ascii_glyphs : &unicode_glyphs};
    for (int style = 0; style < STYLE_COUNT; style++) {
        const Look *look = &looks[style];
        attr_t extra = theme.coloured ? theme_colour((short)(style + 1), look) : look->without_colour;
        theme.attributes[style] = (unsigned)(look->always | extra);
    }
    return theme;
}
