// The Flame view: each call is a box as wide as its cost, beneath its caller.
#include "core/query/change.h"
#include "core/report/describe.h"
#include "tui/views/columns.h"
#include "tui/views/trail.h"

#include <math.h>

enum {
    AMPLE_NAME = 24,
    LEAST_NAMED = 4, // Columns of a box, with its edge.
    LEAST_WIDTH = 6, // The graph zooms in rather than lead the cursor to a narrower box.
    CHROME_ROWS = 6  // Above and below the view.
};

typedef struct {
    BranchId branch;
    uint32_t depth; // Below the root.
    double left, width;
} Box;

typedef struct {
    Outline *outline;
    BranchId root, cursor;
    BranchId deepest; // Where the cursor came up from, so that going down retraces its way.
    IdVec roots;      // Those to go back to.
    uint32_t top;     // The depth of the first row.
    bool by_kind;
    Trail trail;
    BranchId remembered_root, remembered_cursor;
    VEC(Box) boxes; // Those that are a column wide or more, row by row from the left.
    VEC(Box) rests; // Each stands for the narrower calls of its branch.
    Area area;
} Flame;

// In a diff a box holds both sides, so that what has vanished is still there to see.
static double flame_weight(const Flame *flame, BranchId id) {
    Branch branch = outline_branch(flame->outline, id);
    return branch.cost.main.total + analysis_before(outline_analysis(flame->outline), branch.cost).total;
}

static bool flame_shows_change(const Explorer *explorer) {
    return analysis_is_diff(explorer_analysis(explorer));
}

static int box_first_column(Box box) {
    return (int)lround(box.left);
}

static int box_columns(Box box) {
    return (int)lround(box.left + box.width) - box_first_column(box);
}

// What ran in parallel may not fit in its caller, and is cut to the room that the others leave.
static void flame_add_children(Flame *flame, Box parent, double scale) {
    Children children = outline_children(flame->outline, parent.branch);
    double left = parent.left, end = parent.left + parent.width, rest = 0;
    for (int pass = 0; pass < 2; pass++) {
        bool wants_parallel = pass == 1;
        for (BranchId id = children.first; id < children.first + children.count && end - left >= 0.999; id++) {
            bool is_parallel = outline_branch(flame->outline, id).flags & FRAME_PARALLEL;
            if (is_parallel != wants_parallel)
                continue;
            Box box = {id, parent.depth + 1, left, MIN(flame_weight(flame, id) * scale, end - left)};
            if (box.width < 0.999) {
                rest += box.width;
                continue;
            }
            vec_push(&flame->boxes, box);
            left += box.width;
        }
    }
    if (MIN(rest, end - left) >= 0.999)
        vec_push(&flame->rests, (Box){parent.branch, parent.depth + 1, left, MIN(rest, end - left)});
}

static uint32_t flame_depth(const Flame *flame, BranchId id) {
    return outline_branch(flame->outline, id).depth - outline_branch(flame->outline, flame->root).depth;
}

static int flame_width(const Flame *flame) {
    return flame->area.width > 0 ? flame->area.width : 80;
}

// A call into a library is one box, until the graph zooms in on it or the cursor is led into it.
static bool flame_is_closed(const Flame *flame, BranchId id) {
    return analysis_role(outline_analysis(flame->outline), outline_branch(flame->outline, id).node) == FOLD_CALL &&
           id != flame->root && (id == flame->cursor || !trail_holds(flame->outline, id, flame->cursor));
}

// Down to a screen below the cursor.
static void flame_lay_out(Flame *flame) {
    double whole = flame_weight(flame, flame->root), width = flame_width(flame);
    uint32_t limit = flame_depth(flame, flame->cursor) + (uint32_t)MAX(flame->area.height, 1);
    flame->boxes.count = flame->rests.count = 0;
    vec_push(&flame->boxes, (Box){flame->root, 0, 0, width});
    for (size_t i = 0; whole > 0 && i < flame->boxes.count && flame->boxes.items[i].depth < limit; i++)
        if (!flame_is_closed(flame, flame->boxes.items[i].branch))
            flame_add_children(flame, flame->boxes.items[i], width / whole);
}

static const Box *flame_box(const Flame *flame, BranchId id) {
    for (size_t i = 0; i < flame->boxes.count; i++)
        if (flame->boxes.items[i].branch == id)
            return &flame->boxes.items[i];
    return NULL;
}

static void flame_zoom(Flame *flame, BranchId root) {
    if (root == flame->root)
        return;
    vec_push(&flame->roots, flame->root);
    flame->root = root;
    flame->top = 0;
}

static void flame_go(Flame *flame, BranchId id, int least_width) {
    while (!trail_holds(flame->outline, flame->root, id))
        flame->root = vec_pop(&flame->roots);
    flame->cursor = flame->deepest = id;
    double widest = flame_weight(flame, id) * flame_width(flame) / least_width;
    BranchId root = id;
    while (root != flame->root) {
        BranchId above = outline_branch(flame->outline, root).parent;
        if (flame_weight(flame, above) > widest)
            break;
        root = above;
    }
    flame_zoom(flame, root);
}

static void flame_replace(Flame *flame, const Explorer *explorer, bool keeps_order) {
    Outline *old = flame->outline;
    IdVec kept = {0};
    vec_push(&kept, flame->root);
    flame->outline = explorer_outline(explorer);
    if (old && keeps_order)
        outline_keep_order(old, flame->outline, false);
    if (old) {
        trail_add_lineage(old, flame->cursor, &kept);
        outline_translate(old, flame->outline, kept.items, kept.count);
        outline_free(old);
    }
    trail_clear(&flame->trail);
    flame->remembered_root = flame->remembered_cursor = 0;
    flame->roots.count = flame->root = 0;
    flame_zoom(flame, trail_survivor(kept.items, 1));
    flame_go(flame, trail_survivor(kept.items + 1, kept.count - 1), 1);
    vec_free(&kept);
}

static void flame_update(void *state, Explorer *explorer) {
    flame_replace(state, explorer, explorer_keeps_order(explorer));
}

// The picture stays whole if a cursor that comes from another view can be seen in it without scrolling.
static void flame_show(void *state, Explorer *explorer, Selection selection) {
    Flame *flame = state;
    flame->area.width = explorer->screen.width;
    BranchId id = trail_locate(flame->outline, selection, flame->cursor);
    if (id == NO_ID || id == flame->cursor)
        return;
    flame->roots.count = flame->root = 0;
    bool overview = (int)flame_depth(flame, id) < explorer->screen.height - CHROME_ROWS &&
                    !explorer_matches(explorer, selection.function);
    flame_go(flame, id, overview ? 1 : LEAST_WIDTH);
}

static Selection flame_selection(void *state) {
    Flame *flame = state;
    Branch branch = outline_branch(flame->outline, flame->cursor);
    return (Selection){branch.function, branch.node, 0};
}

// Steps never zoom, so that they redraw little.
static void flame_up(Flame *flame, Explorer *explorer) {
    if (flame->cursor != flame->root)
        flame->cursor = outline_branch(flame->outline, flame->cursor).parent;
    else if (flame->roots.count > 0)
        explorer_say(explorer, "%s zooms out.", KEY(BACK));
}

static void flame_down(Flame *flame, Explorer *explorer) {
    flame_lay_out(flame);
    const Box *next = NULL;
    for (const Box *box = flame->boxes.items; box < vec_end(&flame->boxes); box++)
        if (outline_branch(flame->outline, box->branch).parent == flame->cursor &&
            (!next || trail_holds(flame->outline, box->branch, flame->deepest)))
            next = box;
    if (next)
        flame->cursor = next->branch;
    else if (outline_branch(flame->outline, flame->cursor).has_children)
        explorer_say(explorer, "%s; %s zooms in.",
                     flame_is_closed(flame, flame->cursor) ? "This is a call into a library"
                                                           : "The calls below are too narrow to show",
                     KEY(ENTER));
}

static void flame_sideways(Flame *flame, int step) {
    flame_lay_out(flame);
    const Box *box = flame_box(flame, flame->cursor);
    if (!box || (step < 0 ? box == flame->boxes.items : box == &vec_last(&flame->boxes)) ||
        box[step].depth != box->depth)
        return;
    flame->cursor = flame->deepest = box[step].branch;
}

static bool flame_move(Flame *flame, Explorer *explorer, Action action) {
    int steps = action == ACTION_PAGE_UP || action == ACTION_PAGE_DOWN ? MAX(flame->area.height - 1, 1) : 1;
    if (action == ACTION_UP || action == ACTION_PAGE_UP) {
        while (steps-- > 0)
            flame_up(flame, explorer);
    } else if (action == ACTION_DOWN || action == ACTION_PAGE_DOWN) {
        while (steps-- > 0)
            flame_down(flame, explorer);
    } else if (action == ACTION_LEFT || action == ACTION_RIGHT) {
        flame_sideways(flame, action == ACTION_LEFT ? -1 : 1);
    } else if (action == ACTION_FIRST) {
        flame->cursor = flame->root;
    } else if (action == ACTION_LAST) {
        while (!flame_is_closed(flame, flame->cursor) && outline_children(flame->outline, flame->cursor).count > 0)
            flame->cursor = outline_children(flame->outline, flame->cursor).first;
        flame_go(flame, flame->cursor, LEAST_WIDTH);
    } else {
        return false;
    }
    return true;
}

static bool flame_back(Flame *flame) {
    if (flame->roots.count == 0)
        return false;
    flame->root = vec_pop(&flame->roots);
    flame_lay_out(flame);
    while (!flame_box(flame, flame->cursor))
        flame->cursor = outline_branch(flame->outline, flame->cursor).parent;
    return true;
}

static bool flame_act(void *state, Explorer *explorer, Action action) {
    Flame *flame = state;
    if (action == ACTION_ENTER) {
        flame_zoom(flame, flame->cursor);
    } else if (action == ACTION_GROUP) {
        flame->by_kind = !flame->by_kind;
        const char *meaning = flame->by_kind ? "the kind of frame: ordinary, inlined, kernel or JIT" : "the module";
        explorer_say(explorer, "Colours show %s.",
                     flame_shows_change(explorer) ? "the change: red grew, green shrank" : meaning);
    } else if (action == ACTION_HOT_PATH || action == ACTION_NEXT_FINDING || action == ACTION_PREVIOUS_FINDING) {
        if (outline_is_held(flame->outline))
            flame_replace(flame, explorer, false);
        if (action != ACTION_HOT_PATH)
            flame->roots.count = flame->root = 0;
        BranchId end = trail_follow(&flame->trail, explorer, flame->outline, flame->root, flame->cursor, action);
        if (end != NO_ID)
            flame_go(flame, end, LEAST_WIDTH);
    } else {
        return action == ACTION_BACK ? flame_back(flame) : flame_move(flame, explorer, action);
    }
    return true;
}

static void flame_click(void *state, Explorer *explorer, int row, int column) {
    (void)explorer;
    Flame *flame = state;
    flame_lay_out(flame);
    for (size_t i = 0; area_holds(flame->area, row, column) && i < flame->boxes.count; i++) {
        Box box = flame->boxes.items[i];
        Area place = {flame->area.top + (int)box.depth - (int)flame->top, box_first_column(box), 1, box_columns(box)};
        if (!area_holds(place, row, column))
            continue;
        if (box.branch == flame->cursor)
            flame_zoom(flame, box.branch);
        flame->cursor = flame->deepest = box.branch;
    }
}

static Style kind_style(uint8_t flags) {
    if (flags & FRAME_KERNEL)
        return STYLE_TILE + 3;
    if (flags & FRAME_JIT)
        return STYLE_TILE + 1;
    return flags & FRAME_INLINED ? STYLE_TILE + 2 : STYLE_TILE;
}

// Boxes too narrow for a name have no colour, which takes some thirty bytes for each on a slow link.
static Style box_style(const Flame *flame, const Explorer *explorer, const Branch *branch, int columns) {
    const Symbols *symbols = analysis_symbols(explorer_analysis(explorer));
    const Function *function = symbols_function(symbols, branch->function);
    if (explorer_matches(explorer, branch->function))
        return STYLE_TILE_MATCH;
    if (flame_shows_change(explorer)) {
        Change change = change_of_total(explorer_analysis(explorer), branch->cost);
        if (change == CHANGE_NONE || change == CHANGE_NOISE)
            return STYLE_TILE_NEUTRAL;
        return change_is_growth(change) ? STYLE_TILE_GREW : STYLE_TILE_SHRANK;
    }
    if (function->kind != FUNCTION_CODE)
        return function->cause != CAUSE_NONE ? STYLE_TILE_UNRESOLVED : STYLE_TILE_NEUTRAL;
    if (columns < LEAST_NAMED)
        return STYLE_PLAIN;
    if (flame->by_kind)
        return kind_style(branch->flags);
    Str module = strpool_str(&symbols->strings, function->module);
    return STYLE_TILE + (module.len ? hash_bytes(module.ptr, module.len) % STYLE_TILE_COUNT : 0);
}

// What colour says, a sign says too. It is a word only where that leaves the name its room.
static const char *box_sign(const Explorer *explorer, const Branch *branch, int spare_columns) {
    if (flame_shows_change(explorer)) {
        static const char *const signs[] = {
            [CHANGE_NONE] = "",    [CHANGE_NOISE] = "",    [CHANGE_GREW] = "+",
            [CHANGE_SHRANK] = "-", [CHANGE_NEW] = "+new ", [CHANGE_VANISHED] = "-gone "};
        const char *sign = signs[change_of_total(explorer_analysis(explorer), branch->cost)];
        if (!*sign || (int)strlen(sign) <= spare_columns)
            return sign;
        return *sign == '+' ? "+" : "-";
    }
    return describe_sign(symbols_function(analysis_symbols(explorer_analysis(explorer)), branch->function));
}

static Pen box_pen(const Flame *flame, const Explorer *explorer, Box box) {
    Area column = {flame->area.top, box_first_column(box), flame->area.height, box_columns(box)};
    return pen_at(&explorer->theme, column, (int)box.depth - (int)flame->top);
}

// Left blank, the narrow calls would look like their caller's own cost.
static void rest_draw(const Flame *flame, const Explorer *explorer, Box rest) {
    static const char label[] = " smaller calls ";
    Pen pen = box_pen(flame, explorer, rest), start = pen_take(&pen, 2);
    pen_fill(&start, STYLE_FAINT, pen.theme->glyphs->nothing);
    pen_text(&pen, STYLE_FAINT, pen_room(&pen) >= (int)sizeof label ? label : "");
    pen_fill(&pen, STYLE_FAINT, pen.theme->glyphs->nothing);
}

static void box_draw(const Flame *flame, const Explorer *explorer, Box box) {
    Branch branch = outline_branch(flame->outline, box.branch);
    Pen pen = box_pen(flame, explorer, box);
    pen.selected = box.branch == flame->cursor;
    Style style = box_style(flame, explorer, &branch, box_columns(box));
    Str name = str_from(explorer_name(explorer, branch.function));
    const char *sign = box_sign(explorer, &branch, pen_room(&pen) - 1 - (int)MIN(name.len, AMPLE_NAME));
    if (pen_room(&pen) > 1 || !*sign)
        pen_text(&pen, style, pen.theme->glyphs->edge);
    pen_text(&pen, style, sign);
    if (pen_room(&pen) >= LEAST_NAMED - 1)
        (explorer->whole_names ? pen_clipped : pen_name)(&pen, style, name);
    bool has_background = pen.selected || (explorer->theme.coloured && style != STYLE_PLAIN);
    pen_fill(&pen, style, has_background ? " " : "_");
}

static void flame_describe(Flame *flame, const Explorer *explorer, Footer *footer) {
    Branch branch = outline_branch(flame->outline, flame->cursor);
    Costs cost = branch.cost;
    if (flame_shows_change(explorer)) {
        strbuf_printf(&footer->remark, "%s before, %s after: %s. ", columns_weight(explorer, cost.other.total).text,
                      columns_weight(explorer, cost.main.total).text, columns_change(explorer, cost).text);
        columns_describe_change(explorer, cost, &footer->remark);
        return;
    }
    strbuf_printf(&footer->remark, "Total %s, self %s.  ", columns_weight(explorer, cost.main.total).text,
                  cost.main.self > 0 ? columns_weight(explorer, cost.main.self).text : "none");
    if (flame->cursor == trail_end(&flame->trail)) {
        footer->line = costly_lines_at(explorer_analysis(explorer), flame->trail.path.place);
        strbuf_add_text(&footer->remark, "Hot: ");
        trail_describe_stop(flame->outline, flame->trail.path, &footer->remark);
    } else if (branch.flags & FRAME_INLINED) {
        strbuf_add_text(&footer->remark, "Inlined.");
    }
}

static void flame_scroll(Flame *flame) {
    uint32_t depth = flame_depth(flame, flame->cursor), height = (uint32_t)MAX(flame->area.height, 1);
    if (depth + 1 < flame->top || depth > flame->top + height)
        flame->top = depth < height ? 0 : depth - height * 2 / 3;
    flame->top = MIN(flame->top, depth);
    if (depth >= flame->top + height)
        flame->top = depth + 1 - height;
}

static void flame_draw(void *state, Explorer *explorer, Area area, Footer *footer) {
    Flame *flame = state;
    if (flame_weight(flame, 0) == 0) {
        trail_draw_nothing(explorer, area);
        return;
    }
    flame->area.width = area.width;
    flame_lay_out(flame);
    if (!flame_box(flame, flame->cursor))
        flame_zoom(flame, flame->cursor);
    if (flame->root != 0)
        trail_draw_breadcrumb(flame->outline, flame->root, pen_at(&explorer->theme, area_take_top(&area, 1), 0));
    flame->area = area;
    flame_scroll(flame);
    flame_lay_out(flame);
    for (size_t i = 0; i < flame->boxes.count; i++)
        if (flame->boxes.items[i].depth >= flame->top)
            box_draw(flame, explorer, flame->boxes.items[i]);
    for (size_t i = 0; i < flame->rests.count; i++)
        rest_draw(flame, explorer, flame->rests.items[i]);
    flame_describe(flame, explorer, footer);
}

static void flame_remember(void *state) {
    Flame *flame = state;
    flame->remembered_root = flame->root;
    flame->remembered_cursor = flame->cursor;
}

static void flame_restore(void *state, Explorer *explorer) {
    (void)explorer;
    Flame *flame = state;
    if (flame->root != flame->remembered_root) {
        flame->roots.count = flame->root = 0;
        flame_zoom(flame, flame->remembered_root);
    }
    flame->cursor = flame->remembered_cursor;
}

// Only where it was led there: otherwise the footer has the box's figures, which the graph does not show.
static const Finding *flame_finding(void *state, const Explorer *explorer) {
    const Flame *flame = state;
    bool was_led = flame->cursor == trail_end(&flame->trail);
    return was_led ? trail_finding(&flame->trail, explorer, flame->outline, flame->cursor) : NULL;
}

static void flame_close(void *state) {
    Flame *flame = state;
    outline_free(flame->outline);
    vec_free(&flame->roots);
    vec_free(&flame->boxes);
    vec_free(&flame->rests);
}

static const Hint flame_hints[] = {
    {ACTION_ENTER, "zoom"},         {ACTION_BACK, "zoom out"},
    {ACTION_HOT_PATH, "hot path"},  {ACTION_SEARCH, "search"},
    {ACTION_GROUP, "colours"},      {ACTION_NEXT_FINDING, "next finding"},
    {ACTION_CALLERS_OF, "callers"}, {0},
};

const View flame_view = {
    .name = "Flame",
    .hints = flame_hints,
    .size = sizeof(Flame),
    .search = STEPS_CALLS,
    .update = flame_update,
    .show = flame_show,
    .draw = flame_draw,
    .act = flame_act,
    .click = flame_click,
    .selection = flame_selection,
    .remember = flame_remember,
    .restore = flame_restore,
    .finding = flame_finding,
    .close = flame_close,
};
