#include "tui/views/code/types_pages.h"

#include "core/base/utf8.h"
#include "loaders/annotate/listing/wording.h"
#include "loaders/annotate/types/skid.h"
#include "tui/views/columns.h"

enum {
    NUMBER_WIDTH = 7,
    BAR_WIDTH = 5,
    FIELD_WIDTH = 24
};

typedef struct {
    TypesPages *pages;
    const Explorer *explorer;
    Footer *footer;
} Drawing;

static int figure_width(const Drawing *drawing) {
    return drawing->explorer->absolute_units ? 9 : 7;
}

static void draw_weight(const Drawing *drawing, double weight, Pen *pen) {
    pen_figure(pen, STYLE_PLAIN, weight > 0 ? columns_weight(drawing->explorer, weight).text : "",
               figure_width(drawing));
}

static void draw_costs(const Drawing *drawing, double weight, double writes, bool typed, double most, Pen *pen) {
    draw_weight(drawing, weight, pen);
    draw_weight(drawing, typed ? weight - writes : 0, pen);
    draw_weight(drawing, writes, pen);
    pen_skip(pen, 2);
    pen_bar(pen, STYLE_BAR, typed && most > 0 ? weight / most : 0, BAR_WIDTH);
    pen_skip(pen, 1);
}

static void draw_cost_headings(const Drawing *drawing, Pen *pen) {
    pen_figure(pen, STYLE_HEADING, drawing->pages->profile->estimated ? "~Cost" : "Cost", figure_width(drawing));
    pen_figure(pen, STYLE_HEADING, "Reads", figure_width(drawing));
    pen_figure(pen, STYLE_HEADING, "Writes", figure_width(drawing));
    pen_skip(pen, BAR_WIDTH + 3);
}

static Pen next_line(const Drawing *drawing, Area *area) {
    return pen_at(&drawing->explorer->theme, area_take_top(area, 1), 0);
}

static void draw_type_name(const Drawing *drawing, Style style, const char *name, Pen *pen) {
    StrBuf text = {0};
    wording_field(name, "", "", (Room){(size_t)MAX(pen_room(pen), 1), drawing->explorer->theme.ascii}, &text);
    pen_clipped(pen, style, strbuf_str(&text));
    strbuf_free(&text);
}

// Unlike the type's name, its costliest field is not shortened but cut.
static void draw_type(const Drawing *drawing, const TypeCost *type, Pen pen) {
    const TypeProfile *profile = drawing->pages->profile;
    const FieldCost *field = &profile->fields.items[type->fields.items[0]];
    draw_costs(drawing, type->weight, type->writes, true, profile->types.items[0].weight, &pen);
    Pen hottest = pen_take_right(&pen, pen_room(&pen) / 3);
    draw_type_name(drawing, STYLE_PLAIN, type->name, &pen);
    pen_skip(&hottest, 1);
    pen_clipped(&hottest, STYLE_KEY, str_from(field->path[0] ? field->path : wording_variable(field->variable)));
}

static void draw_reason(const Drawing *drawing, Untyped reason, Pen pen) {
    draw_costs(drawing, drawing->pages->profile->untyped[reason].weight, 0, false, 0, &pen);
    pen_printf(&pen, untyped_is_access(reason) ? STYLE_WARNING : STYLE_FAINT, "no type: %s", untyped_label(reason));
}

// The advice is longer than a line, so it takes the title's too.
static void describe_reason(const Drawing *drawing, Untyped reason, int width) {
    Str advice = str_from(untyped_advice(reason));
    strbuf_add(&drawing->footer->title, utf8_wrap(&advice, (size_t)width));
    strbuf_add(&drawing->footer->remark, advice);
}

static void describe_cost(const Drawing *drawing, const MemoryCost *memory) {
    const TypeProfile *profile = drawing->pages->profile;
    StrBuf *remark = &drawing->footer->remark;
    memory_cost_describe(memory, remark);
    if (!remark->len && profile->caution)
        strbuf_add_text(remark, profile->caution);
    if (!remark->len && profile->estimated)
        strbuf_add_text(remark, skid_caveat(analysis_event(profile->analysis)));
}

static void draw_ranking(const Drawing *drawing, Area area) {
    TypesPages *pages = drawing->pages;
    List *list = &pages->lists[TYPES_RANKING];
    StrBuf summary = {0};
    type_profile_describe(pages->profile, &summary);
    Pen pen;
    Str rest = strbuf_str(&summary);
    for (int room = MAX(area.height / 4, 1); rest.len && room > 0; room--) {
        pen = next_line(drawing, &area);
        pen_clipped(&pen, STYLE_PLAIN, room > 1 ? utf8_wrap(&rest, (size_t)area.width) : rest);
    }
    strbuf_free(&summary);
    if (!list->count)
        return;
    pen = next_line(drawing, &area);
    draw_cost_headings(drawing, &pen);
    Pen hottest = pen_take_right(&pen, pen_room(&pen) / 3);
    pen_text(&pen, STYLE_HEADING, "Type");
    pen_skip(&hottest, 1);
    pen_text(&hottest, STYLE_HEADING, "Hottest field");
    for (size_t end = list_place(list, area), i = list->top; i < end; i++) {
        pen = list_pen(list, &drawing->explorer->theme, i);
        if (i < pages->profile->types.count)
            draw_type(drawing, &pages->profile->types.items[i], pen);
        else
            draw_reason(drawing, types_pages_reason(pages, i), pen);
    }
    const TypeCost *type = types_pages_type(pages);
    if (!type) {
        describe_reason(drawing, types_pages_reason(pages, list->cursor), area.width);
        return;
    }
    strbuf_add_text(&drawing->footer->title, type->name);
    strbuf_printf(&drawing->footer->place, "%s bytes", units_count(type->size).text);
    describe_cost(drawing, &type->memory);
}

static void draw_layout_row(const Drawing *drawing, const TypeCost *type, const LayoutRow *row, Pen pen) {
    const Glyphs *glyphs = drawing->explorer->theme.glyphs;
    draw_weight(drawing, row->reads, &pen);
    draw_weight(drawing, row->writes, &pen);
    pen_skip(&pen, 2);
    pen_bar(&pen, STYLE_BAR, type->weight > 0 ? (row->reads + row->writes) / type->weight : 0, BAR_WIDTH);
    pen_figure(&pen, STYLE_FAINT, units_exact((double)row->offset).text, NUMBER_WIDTH + 1);
    if (row->kind == LAYOUT_CACHE_LINE) {
        pen_printf(&pen, STYLE_FAINT, " %s cache line %llu ", glyphs->rule,
                   (unsigned long long)(row->offset / CACHE_LINE_SIZE));
        pen_fill(&pen, STYLE_FAINT, glyphs->rule);
        return;
    }
    pen_figure(&pen, STYLE_FAINT, units_exact((double)row->size).text, NUMBER_WIDTH + 1);
    pen_skip(&pen, 2);
    int type_column = pen.column + MIN(pen_room(&pen) / 2, 2 * FIELD_WIDTH);
    pen_skip(&pen, MIN(2 * (int)row->depth, FIELD_WIDTH / 2));
    if (row->kind == LAYOUT_HOLE) {
        pen_text(&pen, STYLE_WARNING, "(hole)");
        return;
    }
    pen_clipped(&pen, STYLE_PLAIN, str_from(row->name));
    pen_skip(&pen, MAX(type_column - pen.column, 2));
    draw_type_name(drawing, STYLE_FAINT, row->type, &pen);
}

static void describe_layout_row(const Drawing *drawing, const TypeCost *type, const LayoutRow *row) {
    Footer *footer = drawing->footer;
    if (row->kind != LAYOUT_MEMBER) {
        strbuf_add_text(&footer->title, type->name);
        strbuf_add_text(&footer->remark, row->kind == LAYOUT_HOLE
                                             ? "Unused bytes. Ordering the fields by falling alignment may save them."
                                             : "Cache lines of 64 bytes, if the object begins at the start of one.");
        return;
    }
    MemoryCost memory = {0};
    for (size_t i = 0; i < type->fields.count; i++) {
        const FieldCost *field = &drawing->pages->profile->fields.items[type->fields.items[i]];
        if (layout_row_holds(row, field->offset, field->path))
            memory_cost_add(&memory, &field->memory);
    }
    strbuf_add_text(&footer->title, row->type);
    strbuf_add_text(&footer->place, row->path);
    if (row->overlaid && row->reads + row->writes > 0)
        strbuf_add_text(&footer->remark, "Fields share these bytes; an access that may be to several counts for each.");
    else
        describe_cost(drawing, &memory);
}

static void draw_layout(const Drawing *drawing, const TypeCost *type, Area area) {
    List *list = &drawing->pages->lists[TYPES_LAYOUT];
    Pen pen = next_line(drawing, &area);
    char *size = memory_printf("%s bytes", units_count(type->size).text);
    pen_flush_right(&pen, STYLE_PLAIN, size);
    free(size);
    pen_name(&pen, STYLE_STRONG, str_from(type->name));
    pen = next_line(drawing, &area);
    pen_figure(&pen, STYLE_HEADING, drawing->pages->profile->estimated ? "~Reads" : "Reads", figure_width(drawing));
    pen_figure(&pen, STYLE_HEADING, "Writes", figure_width(drawing));
    pen_figure(&pen, STYLE_HEADING, "Offset", BAR_WIDTH + NUMBER_WIDTH + 3);
    pen_figure(&pen, STYLE_HEADING, "Size", NUMBER_WIDTH + 1);
    pen_skip(&pen, 2);
    pen_text(&pen, STYLE_HEADING, "Field");
    for (size_t end = list_place(list, area), i = list->top; i < end; i++)
        draw_layout_row(drawing, type, &type->layout.items[i], list_pen(list, &drawing->explorer->theme, i));
    describe_layout_row(drawing, type, &type->layout.items[list->cursor]);
}

static void add_place(const Symbols *symbols, const Site *site, StrBuf *out) {
    if (site->line)
        strbuf_printf(out, "%.*s:%u", STR_ARG(str_basename(str_from(site->file))), site->line);
    else
        strbuf_add_text(out, symbols_module(symbols, site->function));
}

static void draw_site(const Drawing *drawing, const Site *site, Pen pen) {
    const TypesPages *pages = drawing->pages;
    const Symbols *symbols = analysis_symbols(pages->profile->analysis);
    StrBuf place = {0};
    add_place(symbols, site, &place);
    draw_costs(drawing, site->weight, site->writes, types_pages_type(pages), pages->sites.items[0].weight, &pen);
    pen_flush_right(&pen, STYLE_FAINT, strbuf_text(&place));
    pen_name(&pen, STYLE_PLAIN, str_from(symbols_name(symbols, site->function)));
    strbuf_free(&place);
}

static void draw_sites(const Drawing *drawing, Area area) {
    TypesPages *pages = drawing->pages;
    List *list = &pages->lists[TYPES_SITES];
    Pen pen = next_line(drawing, &area);
    pen_clipped(&pen, STYLE_STRONG, strbuf_str(&pages->sites_title));
    pen = next_line(drawing, &area);
    draw_cost_headings(drawing, &pen);
    pen_flush_right(&pen, STYLE_HEADING, "Line");
    pen_text(&pen, STYLE_HEADING, "Function");
    for (size_t end = list_place(list, area), i = list->top; i < end; i++)
        draw_site(drawing, &pages->sites.items[i], list_pen(list, &drawing->explorer->theme, i));
    const Site *site = &pages->sites.items[list->cursor];
    const Symbols *symbols = analysis_symbols(pages->profile->analysis);
    strbuf_add_text(&drawing->footer->title, symbols_name(symbols, site->function));
    add_place(symbols, site, &drawing->footer->place);
    if (site->inlined[0]) {
        strbuf_add_text(&drawing->footer->remark, "In ");
        Room room = {(size_t)MAX(area.width - 16, 1), drawing->explorer->theme.ascii};
        wording_field(site->inlined, "", "", room, &drawing->footer->remark);
    }
}

void types_pages_draw(TypesPages *pages, const Explorer *explorer, Area area, Footer *footer) {
    Drawing drawing = {pages, explorer, footer};
    footer->own = true;
    if (pages->level == TYPES_RANKING)
        draw_ranking(&drawing, area);
    else if (pages->level == TYPES_LAYOUT)
        draw_layout(&drawing, types_pages_type(pages), area);
    else
        draw_sites(&drawing, area);
}
