// The Types view: which data the cost is on. A type opens to its layout, a field to the lines that touch it, and a line
// to its code.
#include "loaders/annotate/listing/wording.h"
#include "tui/views/code/annotate.h"
#include "tui/views/code/types_pages.h"

typedef struct {
    TypesPages pages;
    bool is_current; // The profile is of the explorer's analysis, and so are its ids.
} TypesView;

typedef struct {
    Analysis *analysis;
    TypeProfile *profile;
} TypesJob;

static void types_job_run(void *data, Progress *progress) {
    TypesJob *job = data;
    job->profile = type_profile_make(job->analysis, progress);
}

static void types_job_free(void *data) {
    TypesJob *job = data;
    type_profile_free(job->profile);
    analysis_release(job->analysis);
    free(job);
}

static void types_update(void *state, Explorer *explorer) {
    TypesJob *job = memory_zeroed(1, sizeof *job);
    *job = (TypesJob){analysis_retain(explorer_analysis(explorer)), NULL};
    ((TypesView *)state)->is_current = false;
    worker_submit(explorer_view_worker(explorer, VIEW_TYPES), (Job){types_job_run, types_job_free, job});
}

static void open_level(TypesPages *pages, TypesLevel level, size_t count, size_t cursor) {
    pages->level = level;
    pages->lists[level] = (List){.count = count, .cursor = cursor};
}

// On the innermost of the costliest members.
static void open_layout(TypesPages *pages, const TypeCost *type) {
    size_t best = 0;
    const LayoutRow *rows = type->layout.items;
    for (size_t i = 1; i < type->layout.count; i++) {
        const FieldCost *hottest = &pages->profile->fields.items[type->fields.items[0]];
        if (layout_row_holds(&rows[i], hottest->offset, hottest->path) &&
            (rows[i].depth > rows[best].depth || !layout_row_holds(&rows[best], hottest->offset, hottest->path)))
            best = i;
    }
    open_level(pages, TYPES_LAYOUT, type->layout.count, best);
}

static void add_sites(TypesPages *pages, const Sites *sites) {
    for (size_t i = 0; i < sites->count; i++)
        vec_push(&pages->sites, sites->items[i]);
}

// `row` is NULL for all of the type.
static void gather_sites(TypesPages *pages, const TypeCost *type, const LayoutRow *row, Room room) {
    for (size_t i = 0; i < type->fields.count; i++) {
        const FieldCost *field = &pages->profile->fields.items[type->fields.items[i]];
        if (!row || layout_row_holds(row, field->offset, field->path))
            add_sites(pages, &field->sites);
    }
    wording_field(type->name, row ? row->path : "", "", room, &pages->sites_title);
}

static void open_sites(TypesPages *pages, Explorer *explorer) {
    const TypeCost *type = types_pages_type(pages);
    pages->sites.count = 0;
    strbuf_truncate(&pages->sites_title, 0);
    if (type) {
        const LayoutRow *row = type->layout.count ? &type->layout.items[pages->lists[TYPES_LAYOUT].cursor] : NULL;
        gather_sites(pages, type, row, (Room){(size_t)explorer->screen.width, explorer->theme.ascii});
    } else {
        Untyped reason = types_pages_reason(pages, pages->lists[TYPES_RANKING].cursor);
        add_sites(pages, &pages->profile->untyped[reason].sites);
        strbuf_printf(&pages->sites_title, "No type: %s", untyped_label(reason));
    }
    sites_merge(&pages->sites);
    if (pages->sites.count)
        open_level(pages, TYPES_SITES, pages->sites.count, 0);
    else
        explorer_say(explorer, "No sample is on these bytes.");
}

// The cursor stays on its type, and in its layout, if the new profile has that.
static void types_adopt(TypesPages *pages, TypeProfile *profile) {
    const TypeCost *before = pages->profile ? types_pages_type(pages) : NULL;
    TypeProfile *old = pages->profile;
    List *ranking = &pages->lists[TYPES_RANKING];
    bool was_open = pages->level != TYPES_RANKING;
    pages->profile = profile;
    pages->level = TYPES_RANKING;
    pages->sites.count = 0;
    ranking->cursor = 0;
    list_set_count(ranking, profile->types.count + type_profile_reasons(profile, pages->reasons));
    for (size_t i = 0; before && i < profile->types.count; i++) {
        if (strcmp(profile->types.items[i].name, before->name) != 0)
            continue;
        ranking->cursor = i;
        if (was_open && profile->types.items[i].layout.count)
            open_layout(pages, &profile->types.items[i]);
        break;
    }
    type_profile_free(old);
}

static void types_collect(void *state, Explorer *explorer) {
    TypesView *view = state;
    TypesJob *job = worker_collect(explorer_view_worker(explorer, VIEW_TYPES));
    if (!job)
        return;
    if (job->profile)
        types_adopt(&view->pages, job->profile);
    view->is_current = job->profile;
    job->profile = NULL;
    types_job_free(job);
}

// The line under the cursor, or the costliest of the type or reason under it; or NULL.
static const Site *types_site(const TypesView *view) {
    const TypesPages *pages = &view->pages;
    if (!view->is_current || !pages->lists[TYPES_RANKING].count)
        return NULL;
    if (pages->level == TYPES_SITES)
        return &pages->sites.items[pages->lists[TYPES_SITES].cursor];
    const TypeCost *type = types_pages_type(pages);
    if (!type)
        return pages->profile->untyped[types_pages_reason(pages, pages->lists[TYPES_RANKING].cursor)].sites.items;
    const LayoutRow *row = pages->level == TYPES_LAYOUT ? &type->layout.items[pages->lists[TYPES_LAYOUT].cursor] : NULL;
    for (size_t i = 0; i < type->fields.count; i++) {
        const FieldCost *field = &pages->profile->fields.items[type->fields.items[i]];
        if (!row || layout_row_holds(row, field->offset, field->path))
            return field->sites.items;
    }
    return NULL;
}

static Selection types_selection(void *state) {
    const Site *site = types_site(state);
    return site ? (Selection){site->function, NO_ID, 0} : NO_SELECTION;
}

static bool types_annotate(const TypesView *view, Explorer *explorer) {
    const Site *site = types_site(view);
    if (site)
        annotate_open_at(explorer, site->function, site->address, site->line);
    return site;
}

static void types_enter(TypesView *view, Explorer *explorer) {
    TypesPages *pages = &view->pages;
    const TypeCost *type = types_pages_type(pages);
    if (pages->level == TYPES_SITES)
        types_annotate(view, explorer);
    else if (pages->level == TYPES_RANKING && type && type->layout.count)
        open_layout(pages, type);
    else
        open_sites(pages, explorer);
}

static bool types_act(void *state, Explorer *explorer, Action action) {
    TypesView *view = state;
    TypesPages *pages = &view->pages;
    if (!pages->lists[TYPES_RANKING].count)
        return false;
    if (action == ACTION_ANNOTATE)
        return types_annotate(view, explorer);
    if (action == ACTION_ENTER || action == ACTION_RIGHT) {
        types_enter(view, explorer);
    } else if ((action == ACTION_BACK || action == ACTION_LEFT) && pages->level != TYPES_RANKING) {
        const TypeCost *type = types_pages_type(pages);
        pages->level = pages->level == TYPES_SITES && type && type->layout.count ? TYPES_LAYOUT : TYPES_RANKING;
    } else {
        return list_act(&pages->lists[pages->level], action);
    }
    return true;
}

static void types_click(void *state, Explorer *explorer, int row, int column) {
    TypesPages *pages = &((TypesView *)state)->pages;
    List *list = &pages->lists[pages->level];
    size_t before = list->cursor;
    if (list->count && list_click(list, row, column) && list->cursor == before)
        types_enter(state, explorer);
}

static void types_draw(void *state, Explorer *explorer, Area area, Footer *footer) {
    TypesPages *pages = &((TypesView *)state)->pages;
    Pen pen = pen_at(&explorer->theme, area, 0);
    if (pages->profile)
        types_pages_draw(pages, explorer, area, footer);
    else
        pen_text(&pen, STYLE_FAINT, "Finding the types...");
}

static void types_close(void *state) {
    TypesPages *pages = &((TypesView *)state)->pages;
    type_profile_free(pages->profile);
    vec_free(&pages->sites);
    strbuf_free(&pages->sites_title);
}

static const Hint types_hints[] = {{ACTION_ENTER, "open"}, {ACTION_BACK, "back"}, {ACTION_ANNOTATE, "annotate"}, {0}};

const View types_view = {
    .name = "Types",
    .hints = types_hints,
    .size = sizeof(TypesView),
    .update = types_update,
    .collect = types_collect,
    .draw = types_draw,
    .act = types_act,
    .click = types_click,
    .selection = types_selection,
    .close = types_close,
};
