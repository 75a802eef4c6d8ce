#include "tui/views/trail.h"

#include "core/base/utf8.h"
#include "core/report/names.h"

enum {
    MOST_PATHS = 20,
    CRUMB_WIDTH = 24
};

// 0 unless the path ends where one of the numbered ones does.
static size_t trail_number(const Trail *trail, BranchId root) {
    for (size_t i = 0; trail->followed && trail->root == root && i < trail->paths.count; i++)
        if (trail->paths.items[i].end == trail->path.end)
            return i + 1;
    return 0;
}

static void trail_step(Trail *trail, Outline *outline, BranchId root, bool forward) {
    if (trail->paths.count == 0 || trail->root != root) {
        vec_free(&trail->paths);
        trail->paths = hot_paths(outline, root, MOST_PATHS);
        trail->root = root;
    }
    size_t count = trail->paths.count, number = trail_number(trail, root);
    number = forward ? number + 1 : number > 1 ? number - 1 : count;
    trail->path = count > 0 ? trail->paths.items[(number - 1) % count] : hot_path_from(outline, root);
}

BranchId trail_follow(Trail *trail, Outline *outline, BranchId root, BranchId cursor, Action action) {
    if (action == ACTION_HOT_PATH)
        trail->path = hot_path_from(outline, cursor);
    else
        trail_step(trail, outline, root, action == ACTION_NEXT_PATH);
    trail->followed = true;
    trail->number = trail_number(trail, root);
    return trail->path.end;
}

BranchId trail_end(const Trail *trail) {
    return trail->followed ? trail->path.end : NO_ID;
}

void trail_describe(const Trail *trail, Outline *outline, Footer *footer) {
    const Symbols *symbols = analysis_symbols(outline_analysis(outline));
    bool remarked = symbols_function(symbols, outline_branch(outline, trail->path.end).function)->remark != 0;
    StrBuf *out = remarked ? &footer->place : &footer->remark;
    if (remarked)
        strbuf_add_text(out, "Hot: ");
    else if (trail->number > 0)
        strbuf_printf(out, "Hot path %zu of %zu ends here: ", trail->number, trail->paths.count);
    else
        strbuf_add_text(out, "The hot path ends here: ");
    hot_describe_stop(outline, trail->path, out);
    strbuf_add_char(out, '.');
}

void trail_clear(Trail *trail) {
    vec_free(&trail->paths);
    *trail = (Trail){0};
}

bool trail_holds(const Outline *outline, BranchId ancestor, BranchId branch) {
    while (branch != NO_ID && branch > ancestor)
        branch = outline_branch(outline, branch).parent;
    return branch == ancestor;
}

void trail_add_lineage(const Outline *outline, BranchId branch, IdVec *out) {
    for (; branch != NO_ID; branch = outline_branch(outline, branch).parent)
        vec_push(out, branch);
}

BranchId trail_survivor(const BranchId *lineage, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (lineage[i] != NO_ID)
            return lineage[i];
    return 0;
}

void trail_draw_breadcrumb(const Outline *outline, BranchId branch, Pen pen) {
    const Symbols *symbols = analysis_symbols(outline_analysis(outline));
    const Glyphs *glyphs = pen.theme->glyphs;
    pen_flush_right(&pen, STYLE_FAINT, pen_room(&pen) >= 60 ? "Esc back" : "");
    pen_text(&pen, STYLE_STRONG, outline_direction(outline) == OUTLINE_BOTTOM_UP ? " Callers of " : " In ");
    StrBuf crumbs = {0};
    for (BranchId id = branch; id != NO_ID; id = outline_branch(outline, id).parent) {
        FunctionId function = outline_branch(outline, id).function;
        if (function == FUNCTION_ROOT)
            break;
        StrBuf longer = {0};
        size_t width = id == branch ? (size_t)MAX(pen_room(&pen) / 2, CRUMB_WIDTH) : CRUMB_WIDTH;
        name_shorten(&longer, str_from(symbols_name(symbols, function)), width, pen.theme->ascii);
        if (id != branch)
            strbuf_printf(&longer, " %s %s", glyphs->path, strbuf_text(&crumbs));
        if (id != branch && (int)utf8_width(strbuf_str(&longer)) + 4 > pen_room(&pen)) {
            pen_printf(&pen, STYLE_KEY, "%s %s ", glyphs->ellipsis, glyphs->path);
            strbuf_free(&longer);
            break;
        }
        strbuf_free(&crumbs);
        crumbs = longer;
    }
    pen_clipped(&pen, STYLE_KEY, strbuf_str(&crumbs));
    strbuf_free(&crumbs);
}

BranchId trail_locate(Outline *outline, Selection selection, BranchId cursor) {
    if (selection.function == NO_ID)
        return NO_ID;
    if (selection.node == NO_ID && cursor != NO_ID && outline_branch(outline, cursor).function == selection.function)
        return cursor;
    NodeId node = selection.node != NO_ID ? selection.node
                                          : analysis_heaviest_node(outline_analysis(outline), selection.function);
    return node == NO_ID ? NO_ID : outline_find_node(outline, node);
}

void trail_draw_nothing(const Explorer *explorer, Area area) {
    bool narrowed = analysis_event(explorer->analysis)->count > 0 && analysis_selected(explorer->analysis) == 0;
    Pen pen = pen_at(&explorer->theme, area, area.height / 2);
    pen_text(&pen, STYLE_STRONG,
             narrowed ? " No sample is left; Z undoes the last filter." : " There are no samples to show.");
}
