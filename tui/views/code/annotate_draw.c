#include "tui/views/code/annotate_draw.h"

#include "core/base/utf8.h"
#include "core/model/units.h"
#include "loaders/annotate/listing/wording.h"
#include "loaders/annotate/types/skid.h"

enum {
    FIGURE_WIDTH = 6,
    BAR_WIDTH = 5,
    LEAST_WIDTH_FOR_BARS = 100
};

#define HOT_SHARE 0.05

static void draw_path(const Visit *visit, Pen *pen) {
    const IdVec *nodes = &visit->subject.nodes;
    if (visit->all_paths || !nodes->count) {
        pen_text(pen, STYLE_FAINT, "  all calls");
        return;
    }
    const Shape *shape = visit->analysis->shape;
    FunctionId caller = shape->function[shape->parent[nodes->items[0]] == NO_ID ? 0 : shape->parent[nodes->items[0]]];
    pen_text(pen, STYLE_FAINT, "  on this path, from ");
    pen_name(pen, STYLE_FAINT, str_from(symbols_name(analysis_symbols(visit->analysis), caller)));
}

static void draw_title(const Visit *visit, Pen pen) {
    pen_flush_right(&pen, STYLE_PLAIN, visit->annotation->module);
    Pen name = pen;
    name.end -= MIN(pen_room(&pen) / 2, visit->all_paths || !visit->subject.nodes.count ? 11 : 36);
    pen_name(&name, STYLE_STRONG, str_from(visit->annotation->name));
    pen.column = name.column;
    draw_path(visit, &pen);
}

// Notes may take all the room where there are no rows, and otherwise a quarter.
static void draw_notes(const Visit *visit, const Theme *theme, Area *area) {
    int room = visit->rows.count ? area->height / 4 : area->height;
    for (size_t i = 0; i < visit->annotation->notes.count; i++) {
        for (Str note = str_from(visit->annotation->notes.items[i]); note.len && room > 0; room--) {
            Pen pen = pen_at(theme, area_take_top(area, 1), 0);
            pen_clipped(&pen, STYLE_WARNING, room > 1 ? utf8_wrap(&note, (size_t)area->width) : note);
        }
    }
}

static int figure_width(const Explorer *explorer) {
    return explorer->absolute_units ? FIGURE_WIDTH + 2 : FIGURE_WIDTH;
}

static void draw_headings(const Visit *visit, const Explorer *explorer, Pen pen) {
    static const char *const names[SHOW_COUNT] = {"Source", "Source and assembly", "Assembly"};
    StrBuf cost = {0};
    wording_cost(visit->annotation, &cost);
    pen_figure(&pen, STYLE_HEADING, "Self", figure_width(explorer));
    if (visit->annotation->heat.calls > 0)
        pen_figure(&pen, STYLE_HEADING, "Calls", figure_width(explorer) + 1);
    pen_skip(&pen, 2);
    pen_flush_right(&pen, STYLE_PLAIN, strbuf_text(&cost));
    pen_clipped(&pen, STYLE_HEADING, str_from(names[visit->show]));
    strbuf_free(&cost);
}

static void draw_figure(const Visit *visit, const Explorer *explorer, double weight, int width, Pen *pen) {
    double whole = heat_total(visit->annotation->heat);
    Figure figure = explorer->absolute_units ? units_weight(weight, analysis_event(visit->annotation->analysis)->unit)
                                             : units_percent(weight, whole);
    pen_figure(pen, weight >= HOT_SHARE * whole ? STYLE_HOT : STYLE_PLAIN, weight > 0 ? figure.text : "", width);
}

static void draw_heat(const Visit *visit, const Explorer *explorer, Heat heat, Pen *pen) {
    bool has_bars = pen_room(pen) >= LEAST_WIDTH_FOR_BARS;
    draw_figure(visit, explorer, heat.self, figure_width(explorer), pen);
    if (visit->annotation->heat.calls > 0)
        draw_figure(visit, explorer, heat.calls, figure_width(explorer) + 1, pen);
    pen_skip(pen, 1);
    if (has_bars && visit->hottest.count)
        pen_bar(pen, STYLE_BAR, heat_total(heat) / heat_total(visit->rows.items[visit->hottest.items[0]].heat),
                BAR_WIDTH);
    pen_skip(pen, 1);
}

static Style style_of(const Visit *visit, const ListingRow *row) {
    switch (row->kind) {
    case LISTING_FILE:
    case LISTING_BODY:
        return STYLE_HEADING;
    case LISTING_SOURCE:
        return visit->show == SHOW_BOTH ? STYLE_STRONG : STYLE_PLAIN;
    case LISTING_GAP:
    case LISTING_INLINED:
        return STYLE_FAINT;
    case LISTING_CALL:
    case LISTING_DATA:
        return STYLE_KEY;
    default:
        return STYLE_PLAIN;
    }
}

static void draw_row(const Visit *visit, const Explorer *explorer, const ListingRow *row, RowWords *words, Pen pen) {
    draw_heat(visit, explorer, row->heat, &pen);
    int room = MAX(pen_room(&pen) - (int)visit->margin - 1, 1);
    wording_row(visit->annotation, row, (Room){(size_t)room + visit->shift, explorer->theme.ascii}, words);
    pen_figure(&pen, STYLE_FAINT, strbuf_text(&words->margin), (int)visit->margin);
    pen_skip(&pen, 1);
    Str text = strbuf_str(&words->text);
    if (row->kind == LISTING_SOURCE && visit->show == SHOW_BOTH)
        text = str_trim(text);
    int start = pen.column;
    pen_clipped(&pen, style_of(visit, row), str_skip(text, utf8_head(text, visit->shift).len));
    if (!words->remark.len)
        return;
    pen_skip(&pen, MAX(start + REMARK_COLUMN - (int)visit->shift - pen.column, 2));
    bool is_aside = row->kind == LISTING_INLINED || str_starts(strbuf_str(&words->remark), "(");
    pen_clipped(&pen, is_aside ? STYLE_FAINT : STYLE_KEY, strbuf_str(&words->remark));
}

static void describe_data(const Annotation *annotation, const CodeData *data, Room room, StrBuf *out) {
    if (data->reason != UNTYPED_NONE) {
        strbuf_add_text(out, untyped_advice(data->reason));
        return;
    }
    strbuf_add_text(out, data->writes ? "Writes " : "Reads ");
    wording_data(data, (Room){room.width * 2 / 3, room.ascii}, out);
    if (data->field[0] && data->variable[0])
        strbuf_printf(out, " of %s", data->variable);
    if (data->weight > 0 && annotation->estimated)
        strbuf_add_text(out, "; ~ marks an estimate");
    strbuf_add_char(out, '.');
}

static void describe_instruction(const Visit *visit, uint32_t index, Room room, Footer *footer) {
    const Annotation *annotation = visit->annotation;
    const CodeInstruction *instruction = &annotation->instructions.items[index];
    bool is_late =
        instruction->about != NO_ID && instruction->about != index && untyped_is_access(instruction->credited);
    if (instruction->inlined_count)
        strbuf_add_text(&footer->title, instruction->inlined[instruction->inlined_count - 1].name);
    if (instruction->jumps_to != NO_ID || instruction->target || instruction->callee != NO_ID) {
        strbuf_printf(&footer->remark, "Enter follows the %s.", instruction->flow == FLOW_CALL ? "call" : "jump");
    } else if (is_late) {
        strbuf_add_text(&footer->remark, "Samples land late: these probably waited for ");
        wording_data(&annotation->instructions.items[instruction->about].data, (Room){room.width / 2, room.ascii},
                     &footer->remark);
    } else if (instruction->heat.self > 0 && instruction->credited == UNTYPED_SKID) {
        strbuf_add_text(&footer->remark, untyped_advice(UNTYPED_SKID));
    } else {
        describe_data(annotation, &instruction->data, room, &footer->remark);
    }
}

static void describe_inlining(const CodeInstruction *instruction, Room room, Footer *footer) {
    strbuf_add_text(&footer->title, instruction->inlined[instruction->inlined_count - 1].name);
    strbuf_add_text(&footer->remark, "Inlined");
    for (uint32_t i = instruction->inlined_count - 1; i-- > 0;) {
        strbuf_add_text(&footer->remark, " into ");
        wording_field(instruction->inlined[i].name, "", "", (Room){room.width / 3, room.ascii}, &footer->remark);
    }
    strbuf_add_text(&footer->remark, instruction->inlined_count == 1 ? " here." : ".");
}

static void describe_row(const Visit *visit, const ListingRow *row, Room room, Footer *footer) {
    const Annotation *annotation = visit->annotation;
    uint32_t file = row->file, number = row->number;
    if (row->kind == LISTING_INSTRUCTION) {
        const CodeInstruction *instruction = &annotation->instructions.items[row->index];
        describe_instruction(visit, row->index, room, footer);
        if (instruction->inlined_count) {
            const CodeLine *inner = &annotation->lines.items[instruction->inlined[instruction->inlined_count - 1].line];
            file = inner->file;
            number = inner->number;
        }
    } else if (row->kind == LISTING_INLINED) {
        describe_inlining(&annotation->instructions.items[row->index], room, footer);
    } else if (row->kind == LISTING_DATA) {
        describe_data(annotation, &annotation->instructions.items[row->index].data, room, &footer->remark);
    } else if (row->kind == LISTING_CALL) {
        FunctionId callee = annotation->calls.items[row->index].function;
        strbuf_add_text(&footer->title, symbols_name(analysis_symbols(annotation->analysis), callee));
        strbuf_add_text(&footer->remark, "A part of the line above. Enter opens it.");
    } else if (annotation->estimated) {
        strbuf_add_text(&footer->remark, skid_caveat(analysis_event(annotation->analysis)));
    }
    if (number)
        strbuf_printf(&footer->place, "%.*s:%u",
                      STR_ARG(str_basename(str_from(annotation->files.items[file].recorded))), number);
}

void annotate_draw_visit(Visit *visit, const Explorer *explorer, Area area, Footer *footer) {
    const Theme *theme = &explorer->theme;
    if (!visit->annotation) {
        visit->list.area = area;
        Pen pen = pen_at(theme, area, 0);
        pen_text(&pen, STYLE_FAINT, "Reading the code...");
        return;
    }
    draw_title(visit, pen_at(theme, area_take_top(&area, 1), 0));
    draw_notes(visit, theme, &area);
    if (visit->rows.count) {
        draw_headings(visit, explorer, pen_at(theme, area_take_top(&area, 1), 0));
        RowWords words = {0};
        size_t end = list_place(&visit->list, area);
        for (size_t i = visit->list.top; i < end; i++)
            draw_row(visit, explorer, &visit->rows.items[i], &words, list_pen(&visit->list, theme, i));
        row_words_free(&words);
        describe_row(visit, visit_row(visit), (Room){(size_t)area.width, theme->ascii}, footer);
    }
    if (!footer->title.len)
        strbuf_add_text(&footer->title, visit->annotation->name);
}
