#include "tui/views/trail.h"

#include "core/base/utf8.h"
#include "core/model/names.h"
#include "core/query/change.h"
#include "core/query/owners.h"

#include <limits.h>

enum {
    CRUMB_WIDTH = 24,
    GAP_WIDTH = 4 // An ellipsis and its separator.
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
        trail->paths = hot_paths(outline, root, TRAIL_MOST_PATHS + 1);
        trail->more = trail->paths.count > TRAIL_MOST_PATHS;
        trail->paths.count = MIN(trail->paths.count, TRAIL_MOST_PATHS);
        trail->root = root;
    }
    size_t count = trail->paths.count, number = trail_number(trail, root);
    size_t previous = number > 1 ? number - 1 : count;
    number = forward ? number + 1 : previous;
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

void trail_describe_stop(Outline *outline, HotPath path, StrBuf *out) {
    const Analysis *analysis = outline_analysis(outline);
    Costs cost = outline_branch(outline, path.end).cost;
    if (change_of_total(analysis, cost) == CHANGE_NOISE)
        strbuf_add_text(out, "its change is within noise");
    else
        hot_describe_stop(outline, path, out);
    strbuf_add_char(out, '.');
}

void trail_describe(const Trail *trail, Outline *outline, Footer *footer) {
    const Analysis *analysis = outline_analysis(outline);
    Branch end = outline_branch(outline, trail->path.end);
    const Function *function = symbols_function(analysis_symbols(analysis), end.function);
    bool remarked = function->remark != 0;
    if (remarked && (function->file || trail->path.stop == HOT_STOP_LIBRARY))
        return;
    StrBuf *out = remarked ? &footer->place : &footer->remark;
    footer->line = costly_lines_at(analysis, trail->path.place);
    if (remarked) {
        strbuf_add_text(out, "Hot: ");
        trail_describe_stop(outline, trail->path, out);
        return;
    }
    bool has_causes = analysis_comparison(analysis)->has_causes;
    if (trail->number > 0)
        strbuf_printf(out, "Hot path %zu of %zu%s ", trail->number, trail->paths.count, trail->more ? "+" : "");
    else
        strbuf_add_text(out, "The hot path ");
    if (trail->path.stop == HOT_STOP_LIBRARY && has_causes) {
        strbuf_add_text(out, "leaves your code here.");
        if (end.has_children)
            strbuf_printf(out, " %s opens the library.", KEY(RIGHT));
    } else if (footer->line && has_causes) {
        strbuf_printf(out, "ends at this line of yours. %s shows the source around it.", KEY(ANNOTATE));
    } else {
        strbuf_add_text(out, "ends here: ");
        trail_describe_stop(outline, trail->path, out);
    }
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

// Puts a crumb before the others, unless they would then be wider than `room`.
static bool crumbs_prepend(StrBuf *crumbs, const Theme *theme, const char *name, size_t width, int room) {
    StrBuf longer = {0};
    name_shorten(&longer, str_from(name), width, theme->ascii);
    if (crumbs->len > 0)
        strbuf_printf(&longer, " %s %s", theme->glyphs->path, strbuf_text(crumbs));
    bool fits = crumbs->len == 0 || (int)utf8_width(strbuf_str(&longer)) <= room;
    strbuf_free(fits ? crumbs : &longer);
    if (fits)
        *crumbs = longer;
    return fits;
}

static void crumbs_prepend_gap(StrBuf *crumbs, const Theme *theme) {
    crumbs_prepend(crumbs, theme, theme->glyphs->ellipsis, 1, INT_MAX);
}

static const char *branch_name(const Outline *outline, BranchId id) {
    return symbols_name(analysis_symbols(outline_analysis(outline)), outline_branch(outline, id).function);
}

void trail_draw_breadcrumb(const Outline *outline, BranchId branch, Pen pen) {
    pen_flush_right(&pen, STYLE_FAINT, pen_room(&pen) >= 60 ? "Esc back" : "");
    pen_text(&pen, STYLE_STRONG, outline_direction(outline) == OUTLINE_BOTTOM_UP ? " Callers of " : " In ");
    StrBuf crumbs = {0};
    for (BranchId id = branch; id != NO_ID && outline_branch(outline, id).function != FUNCTION_ROOT;
         id = outline_branch(outline, id).parent) {
        size_t width = id == branch ? (size_t)MAX(pen_room(&pen) / 2, CRUMB_WIDTH) : CRUMB_WIDTH;
        if (!crumbs_prepend(&crumbs, pen.theme, branch_name(outline, id), width, pen_room(&pen) - GAP_WIDTH)) {
            crumbs_prepend_gap(&crumbs, pen.theme);
            break;
        }
    }
    pen_clipped(&pen, STYLE_KEY, strbuf_str(&crumbs));
    strbuf_free(&crumbs);
}

void trail_draw_way(const Outline *outline, BranchId root, BranchId branch, Pen pen) {
    IdVec way = {0};
    for (; branch != root; branch = outline_branch(outline, branch).parent)
        vec_push(&way, branch);
    if (outline_branch(outline, root).function != FUNCTION_ROOT || way.count == 0)
        vec_push(&way, root);
    const char *outermost = branch_name(outline, vec_pop(&way));
    pen_text(&pen, STYLE_FAINT, " Under ");
    int room = pen_room(&pen) - 2 * GAP_WIDTH - (int)MIN(strlen(outermost), CRUMB_WIDTH);
    StrBuf crumbs = {0};
    bool in_gap = false, full = false;
    FunctionId last = NO_ID; // Recursion is named once.
    for (size_t i = 0; i < way.count && !full; i++) {
        FunctionId function = outline_branch(outline, way.items[i]).function;
        bool own = !owner_is_library(outline_analysis(outline)->owners->of[function]) && function != last;
        last = own ? function : last;
        full = own && !crumbs_prepend(&crumbs, pen.theme, branch_name(outline, way.items[i]), CRUMB_WIDTH, room);
        if ((full || !own) && !in_gap)
            crumbs_prepend_gap(&crumbs, pen.theme);
        in_gap = !own;
    }
    crumbs_prepend(&crumbs, pen.theme, outermost, CRUMB_WIDTH, INT_MAX);
    pen_clipped(&pen, STYLE_FAINT, strbuf_str(&crumbs));
    strbuf_free(&crumbs);
    vec_free(&way);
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
    bool narrowed =
        analysis_event(explorer_analysis(explorer))->count > 0 && analysis_selected(explorer_analysis(explorer)) == 0;
    Pen pen = pen_at(&explorer->theme, area, area.height / 2);
    if (narrowed)
        pen_printf(&pen, STYLE_STRONG, " No sample is left; %s undoes the last filter.", KEY(UNDO));
    else
        pen_text(&pen, STYLE_STRONG, " There are no samples to show.");
}
