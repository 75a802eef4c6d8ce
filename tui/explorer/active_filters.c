#include "tui/explorer/active_filters.h"

#include "core/base/utf8.h"
#include "core/model/names.h"
#include "core/model/units.h"
#include "core/report/describe.h"

enum {
    ROOMY_HEIGHT = 16 // From here on there is room for a second line.
};

IdVec active_filters_list(const Explorer *explorer, const Query *query) {
    const Filter *filter = &query->filter;
    bool active[NARROWED_TRANSFORM] = {
        [NARROWED_COMM] = filter->comm != NULL,
        [NARROWED_PID] = filter->pid != NO_ID,
        [NARROWED_TID] = filter->tid != NO_ID,
        [NARROWED_THREADS] = filter->threads.count > 0,
        [NARROWED_TIME] =
            filter_has_range(filter) && filter_has_range(&explorer_query(explorer)->filter), // Not a live window.
        [NARROWED_THRESHOLD] = explorer->threshold > 0,
    };
    IdVec actives = {0};
    for (Active item = 0; item < NARROWED_TRANSFORM + query->transforms.count; item++)
        if (item >= NARROWED_TRANSFORM || active[item])
            vec_push(&actives, item);
    return actives;
}

static void describe_threads(const Explorer *explorer, const IdVec *threads, StrBuf *out) {
    const Recording *recording = analysis_recording(explorer_analysis(explorer));
    const Thread *all = recording->threads.items;
    bool one_process = true;
    for (size_t i = 0; one_process && i < threads->count; i++) {
        bool exists = threads->items[i] < recording->threads.count; // A file that was read again may have fewer.
        one_process = exists && all[threads->items[i]].process == all[threads->items[0]].process;
    }
    const Thread *first = one_process ? &all[threads->items[0]] : NULL;
    if (first && threads->count == 1)
        strbuf_printf(out, "thread %s", recording_text(recording, first->name ? first->name : first->process));
    else if (first && first->process)
        strbuf_printf(out, "%zu threads of %s", threads->count, recording_text(recording, first->process));
    else
        strbuf_printf(out, "%zu threads", threads->count);
}

static void describe_transform(Transform transform, size_t name_width, bool ascii, StrBuf *out) {
    StrBuf name = {0};
    if (transform.name) {
        name_shorten(&name, str_from(transform.name), name_width, ascii);
        transform.name = name.ptr ? name.ptr : transform.name;
    }
    transform_describe(&transform, out);
    strbuf_free(&name);
}

char *active_describe(const Explorer *explorer, const Query *query, Active item, size_t name_width) {
    const Filter *filter = &query->filter;
    StrBuf text = {0};
    if (item == NARROWED_COMM)
        strbuf_printf(&text, "comm %s", filter->comm);
    else if (item == NARROWED_PID)
        strbuf_printf(&text, "pid %u", filter->pid);
    else if (item == NARROWED_TID)
        strbuf_printf(&text, "tid %u", filter->tid);
    else if (item == NARROWED_THREADS)
        describe_threads(explorer, &filter->threads, &text);
    else if (item == NARROWED_TIME)
        describe_time_range(filter, &text);
    else if (item == NARROWED_THRESHOLD)
        strbuf_printf(&text, "rows from %s%%", units_exact(explorer->threshold).text);
    else
        describe_transform(query->transforms.items[item - NARROWED_TRANSFORM], name_width, explorer->theme.ascii,
                           &text);
    if (item >= NARROWED_TRANSFORM && query == &explorer_analysis(explorer)->query &&
        analysis_matches_nothing(explorer_analysis(explorer), item - NARROWED_TRANSFORM))
        strbuf_add_text(&text, " (matches nothing)");
    return strbuf_take(&text);
}

// Returns how many are still to be drawn. The newest come first, since on the last line those that do not fit are only
// counted.
static size_t active_filters_draw_line(const Explorer *explorer, const IdVec *actives, size_t left, bool last,
                                       Pen pen) {
    size_t name_width = MAX((size_t)pen_room(&pen) / actives->count, 26) - 12;
    for (bool first = true; left > 0; left--, first = false) {
        char *text =
            active_describe(explorer, &explorer_analysis(explorer)->query, actives->items[left - 1], name_width);
        const char *longest_ending = last ? ", 99 more" : ",";
        int width = (int)utf8_width(str_from(text)), reserved = left > 1 ? (int)strlen(longest_ending) : 0;
        bool fits = first || width + 2 + reserved <= pen_room(&pen);
        pen_text(&pen, STYLE_PLAIN, first ? "" : ", ");
        Pen item = pen_take(&pen, fits ? MIN(width, pen_room(&pen) - reserved) : 0);
        pen_clipped(&item, STYLE_KEY, str_from(text));
        free(text);
        if (!fits)
            break;
    }
    if (last && left > 0)
        pen_printf(&pen, STYLE_KEY, "%zu more", left);
    return left;
}

static void active_filters_draw_keys(Pen *pen, size_t count) {
    char *keys =
        count > 1 ? memory_printf("%s undo  %s list", KEY(UNDO), KEY(ACTIVE)) : memory_printf("%s undo", KEY(UNDO));
    pen_flush_right(pen, STYLE_FAINT, pen_room(pen) < 70 ? "" : keys);
    free(keys);
}

void active_filters_draw(const Explorer *explorer, Area *area) {
    const Analysis *analysis = explorer_analysis(explorer);
    IdVec actives = active_filters_list(explorer, &analysis->query);
    int lines = area->height >= ROOMY_HEIGHT ? 2 : 1, margin = 0;
    for (size_t left = actives.count; left > 0 && lines > 0; lines--) {
        Pen pen = pen_at(&explorer->theme, area_take_top(area, 1), 0);
        if (left == actives.count) {
            active_filters_draw_keys(&pen, left);
            pen_printf(&pen, STYLE_STRONG,
                       " %s%s: ", units_percent(analysis_selected(analysis), analysis->main.unfiltered).text,
                       analysis->query.relative ? ", shown as 100%" : "");
            margin = pen.column;
        }
        pen_skip(&pen, margin - pen.column);
        left = active_filters_draw_line(explorer, &actives, left, lines == 1, pen);
    }
    vec_free(&actives);
}
