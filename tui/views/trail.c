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

static const Finding *trail_current(const Trail *trail, const Explorer *explorer) {
    const FindingList *list = &explorer_findings(explorer)->list;
    return trail->number > 0 && trail->number <= list->count ? &list->items[trail->number - 1] : NULL;
}

static bool lies_below(const Outline *outline, BranchId branch, const Finding *finding) {
    const Analysis *analysis = outline_analysis(outline);
    NodeId top = outline_branch(outline, branch).node;
    return finding->analysis == analysis && finding->node > top && finding->node < analysis->shape->end[top];
}

BranchId trail_lead_to(Trail *trail, const Explorer *explorer, Outline *outline, const Finding *finding) {
    BranchId end = outline_find_node(outline, finding->node);
    if (end == NO_ID) {
        Children top = outline_children(outline, 0);
        end = top.count ? top.first : 0;
    }
    *trail = (Trail){.number = (size_t)(finding - explorer_findings(explorer)->list.items) + 1,
                     .path = {.end = end, .place = finding->place},
                     .followed = true};
    return end;
}

// Below a root that was drilled into, only the findings that lie there count. NULL if there is none.
static const Finding *trail_step(const Trail *trail, const Explorer *explorer, const Outline *outline, BranchId root,
                                 bool forward) {
    const FindingList *list = &explorer_findings(explorer)->list;
    size_t number = trail->number;
    for (size_t tried = 0; tried < list->count; tried++) {
        if (forward)
            number = number % list->count + 1;
        else
            number = number > 1 ? number - 1 : list->count;
        if (root == 0 || lies_below(outline, root, &list->items[number - 1]))
            return &list->items[number - 1];
    }
    return NULL;
}

// Where every frame is shown, a hot path goes on into libraries.
static const Finding *best_below(const Explorer *explorer, const Outline *outline, BranchId branch) {
    const FindingList *list = &explorer_findings(explorer)->list;
    if (!outline_analysis(outline)->folds || outline_direction(outline) != OUTLINE_TOP_DOWN)
        return NULL;
    for (size_t i = 0; i < list->count; i++)
        if (finding_is_cost(&list->items[i]) && lies_below(outline, branch, &list->items[i]))
            return &list->items[i];
    return NULL;
}

BranchId trail_follow(Trail *trail, Explorer *explorer, Outline *outline, BranchId root, BranchId cursor,
                      Action action) {
    bool steps = action != ACTION_HOT_PATH;
    const Finding *here = trail_finding(trail, explorer, outline, cursor);
    if (here && !trail->followed)
        trail_lead_to(trail, explorer, outline, here);
    const Finding *finding = steps ? trail_step(trail, explorer, outline, root, action == ACTION_NEXT_FINDING)
                                   : best_below(explorer, outline, cursor);
    if (finding && !explorer_can_show(explorer, finding)) {
        explorer_go_to_finding(explorer, finding);
        return NO_ID;
    }
    if (finding)
        return trail_lead_to(trail, explorer, outline, finding);
    *trail = (Trail){.path = hot_path_from(outline, steps ? root : cursor), .followed = true};
    here = trail_finding(trail, explorer, outline, trail->path.end);
    return here ? trail_lead_to(trail, explorer, outline, here) : trail->path.end;
}

BranchId trail_end(const Trail *trail) {
    return trail->followed ? trail->path.end : NO_ID;
}

BranchId trail_mark(const Trail *trail, const Explorer *explorer) {
    const Finding *finding = trail_current(trail, explorer);
    bool is_growth = finding && finding->kind == FINDING_CHANGE && !finding->headline && finding->total > 0;
    bool is_hot = !finding || ((finding_is_cost(finding) || is_growth) && finding->node != NO_ID);
    return is_hot ? trail_end(trail) : NO_ID;
}

const Finding *trail_finding(const Trail *trail, const Explorer *explorer, const Outline *outline, BranchId branch) {
    if (!outline || outline_analysis(outline) != explorer_analysis(explorer) ||
        outline_direction(outline) != OUTLINE_TOP_DOWN)
        return NULL;
    if (trail->number > 0 && (branch == trail_end(trail) || branch == NO_ID))
        return trail_current(trail, explorer);
    NodeId node = branch == NO_ID ? NO_ID : outline_branch(outline, branch).node;
    return findings_at(explorer_findings(explorer), outline_analysis(outline), node);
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

void trail_clear(Trail *trail) {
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
