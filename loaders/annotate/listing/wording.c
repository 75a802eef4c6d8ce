#include "loaders/annotate/listing/wording.h"

#include "core/base/utf8.h"
#include "core/model/names.h"
#include "core/model/units.h"

#include <stdio.h>

enum {
    NARROWEST_NAME = 14,
    ROOM_FOR_INLINED_SOURCE = 90
};

static Room room_less(Room room, size_t taken) {
    if (room.width)
        room.width = room.width > taken + NARROWEST_NAME ? room.width - taken : NARROWEST_NAME;
    return room;
}

static void add_name(const char *name, Room room, StrBuf *out) {
    if (room.width)
        name_shorten(out, str_from(name), room.width, room.ascii);
    else
        strbuf_add_text(out, name);
}

static size_t width_of(const StrBuf *text) {
    return utf8_width(strbuf_str(text));
}

// What makes it a pointer is never shortened away.
static void add_type(const char *type, Room room, StrBuf *out) {
    Str whole = str_from(type), name = whole;
    while (str_eat(&name, "&mut ") || str_eat(&name, "&") || str_eat(&name, "*const ") || str_eat(&name, "*mut ")) {
    }
    size_t start = whole.len - name.len;
    while (str_eat_suffix(&name, "*") || str_eat_suffix(&name, "&") || str_eat_suffix(&name, " ")) {
    }
    strbuf_add(out, str_slice(whole, 0, start));
    if (room.width)
        name_shorten(out, name, room_less(room, whole.len - name.len).width, room.ascii);
    else
        strbuf_add(out, name);
    strbuf_add(out, str_skip(whole, start + name.len));
}

void wording_field(const char *type, const char *field, const char *variable, Room room, StrBuf *out) {
    const char *rest = field[0] ? field : variable;
    add_type(type, room_less(room, rest[0] ? utf8_width(str_from(rest)) + 1 : 0), out);
    if (rest[0])
        strbuf_printf(out, "%c%s", field[0] ? '.' : ' ', rest);
}

void wording_data(const CodeData *data, Room room, StrBuf *out) {
    if (data->reason != UNTYPED_NONE) {
        strbuf_printf(out, "(%s)", untyped_label(data->reason));
        return;
    }
    char offset[24] = "";
    if (data->field[0])
        snprintf(offset, sizeof offset, " +0x%llx", (unsigned long long)data->offset);
    wording_field(data->type, data->field, data->variable, room_less(room, strlen(offset)), out);
    strbuf_add_text(out, offset);
}

static void add_share(const Annotation *annotation, double weight, bool estimated, StrBuf *out) {
    strbuf_printf(out, "%s%s ", estimated ? "~" : "", units_percent(weight, heat_total(annotation->heat)).text);
}

static void word_source(const Annotation *annotation, const ListingRow *row, RowWords *words) {
    if (row->file == NO_ID) {
        strbuf_add_text(&words->text, "(code without a line)");
        return;
    }
    const SourceFile *file = &annotation->files.items[row->file];
    strbuf_printf(&words->margin, "%u", row->number);
    source_add_line(file, row->number, &words->text);
    if (row->number > file->line_count)
        strbuf_printf(&words->text, "%.*s:%u", STR_ARG(str_basename(str_from(file->recorded))), row->number);
    if (row->line != NO_ID && heat_total(row->heat) > 0)
        memory_cost_describe(&annotation->lines.items[row->line].memory, &words->remark);
}

static void word_call(const Annotation *annotation, const ListingRow *row, Room room, StrBuf *text) {
    const CodeCall *call = &annotation->calls.items[row->index];
    strbuf_add_text(text, room.ascii ? "  `- " : "  └ ");
    add_share(annotation, row->part, false, text);
    strbuf_add_text(text, call->inlined ? "inlined " : "calls ");
    add_name(symbols_name(analysis_symbols(annotation->analysis), call->function), room_less(room, width_of(text)),
             text);
}

static void word_line_data(const Annotation *annotation, const ListingRow *row, Room room, StrBuf *text) {
    strbuf_add_text(text, room.ascii ? "  `- " : "  └ ");
    add_share(annotation, row->part, annotation->estimated, text);
    strbuf_add_text(text, "data ");
    wording_data(&annotation->instructions.items[row->index].data, room_less(room, width_of(text)), text);
}

static void word_inlined(const Annotation *annotation, const ListingRow *row, Room room, RowWords *words) {
    const CodeInstruction *instruction = &annotation->instructions.items[row->index];
    const SourceFile *file = &annotation->files.items[row->file];
    Str place = str_basename(str_from(file->recorded));
    StrBuf line = {0};
    if (!room.width || room.width >= ROOM_FOR_INLINED_SOURCE)
        source_add_line(file, row->number, &line);
    strbuf_add(&words->remark, str_trim(strbuf_str(&line)));
    strbuf_free(&line);
    room = room_less(room, place.len + 16 + MIN(width_of(&words->remark), room.width / 3));
    strbuf_add_text(&words->text, "inlined ");
    add_name(instruction->inlined[instruction->inlined_count - 1].name, room, &words->text);
    strbuf_printf(&words->text, ", %.*s:%u", STR_ARG(place), row->number);
}

// For samples on an instruction that touches no data itself.
static void word_credit(Untyped credited, StrBuf *remark) {
    bool is_late = untyped_is_access(credited) && credited != UNTYPED_SKID;
    if (credited != UNTYPED_NOT_MEMORY)
        strbuf_printf(remark, "(%s)", is_late ? "counts for the access before" : untyped_label(credited));
}

static void word_effect(const Annotation *annotation, const CodeInstruction *instruction, Room room, StrBuf *remark) {
    const CodeData *data = &instruction->data;
    if (data->weight > 0 && annotation->estimated)
        add_share(annotation, data->weight, true, remark);
    room = room_less(room, width_of(remark));
    if (instruction->callee_weight > 0 &&
        (instruction->flow != FLOW_NEXT || instruction->heat.calls > instruction->heat.self))
        add_name(symbols_name(analysis_symbols(annotation->analysis), instruction->callee), room, remark);
    else if (instruction->reference[0] && data->reason != UNTYPED_NONE)
        add_name(instruction->reference, room, remark);
    else if (untyped_is_access(data->reason))
        wording_data(data, room, remark);
    else if (instruction->heat.self > 0)
        word_credit(instruction->credited, remark);
}

static void word_instruction(const Annotation *annotation, const CodeInstruction *instruction, Room room,
                             RowWords *words) {
    strbuf_printf(&words->margin, "%llx", (unsigned long long)instruction->address);
    Str text = str_from(instruction->text);
    bool leaves = instruction->jumps_to == NO_ID && instruction->flow != FLOW_NEXT && instruction->reference[0];
    if (leaves && !str_contains(text, ",")) {
        strbuf_printf(&words->text, "  %.*s ", STR_ARG(str_slice(text, 0, str_find_char(text, ' '))));
        add_name(instruction->reference, room_less(room, width_of(&words->text)), &words->text);
        return;
    }
    strbuf_printf(&words->text, "  %s", instruction->text);
    if (instruction->jumps_to != NO_ID) {
        bool back = instruction->target <= instruction->address;
        uint32_t number = annotation->lines.items[annotation->instructions.items[instruction->jumps_to].line].number;
        if (room.ascii)
            strbuf_add_text(&words->remark, back ? "^" : "v");
        else
            strbuf_add_text(&words->remark, back ? "↑" : "↓");
        if (number)
            strbuf_printf(&words->remark, " line %u", number);
        return;
    }
    word_effect(annotation, instruction, room_less(room, MAX(width_of(&words->text) + 2, REMARK_COLUMN)),
                &words->remark);
    StrBuf memory = {0};
    memory_cost_describe(&instruction->memory, &memory);
    if (memory.len)
        strbuf_printf(&words->remark, "  %s", strbuf_text(&memory));
    strbuf_free(&memory);
}

static void word_body(const Annotation *annotation, const CodeBody *body, Room room, StrBuf *text) {
    add_share(annotation, body->weight, false, text);
    if (body->inlined)
        strbuf_add_text(text, "inlined into ");
    else
        strbuf_printf(text, "in the copy at 0x%llx of ", (unsigned long long)body->entry);
    add_name(body->name, room_less(room, width_of(text)), text);
}

static void word_file(const SourceFile *file, Room room, StrBuf *text) {
    Str path = str_from(file->path ? file->path : file->recorded);
    Str shown = room.width && utf8_width(path) > room.width ? utf8_tail(path, room_less(room, 2).width) : path;
    strbuf_printf(text, "%s%.*s", shown.len < path.len ? ".." : "", STR_ARG(shown));
}

void wording_row(const Annotation *annotation, const ListingRow *row, Room room, RowWords *words) {
    strbuf_truncate(&words->margin, 0);
    strbuf_truncate(&words->text, 0);
    strbuf_truncate(&words->remark, 0);
    switch (row->kind) {
    case LISTING_FILE:
        word_file(&annotation->files.items[row->index], room, &words->text);
        break;
    case LISTING_BODY:
        word_body(annotation, &annotation->bodies.items[row->index], room, &words->text);
        break;
    case LISTING_GAP:
        strbuf_add_text(&words->text, "  ...");
        break;
    case LISTING_SOURCE:
        word_source(annotation, row, words);
        break;
    case LISTING_CALL:
        word_call(annotation, row, room, &words->text);
        break;
    case LISTING_DATA:
        word_line_data(annotation, row, room, &words->text);
        break;
    case LISTING_INLINED:
        word_inlined(annotation, row, room, words);
        break;
    case LISTING_INSTRUCTION:
        word_instruction(annotation, &annotation->instructions.items[row->index], room, words);
        break;
    }
}

void row_words_free(RowWords *words) {
    strbuf_free(&words->margin);
    strbuf_free(&words->text);
    strbuf_free(&words->remark);
}

size_t wording_margin_width(const Annotation *annotation, const Listing *listing) {
    uint64_t address = 0;
    uint32_t number = 0;
    for (size_t i = 0; i < listing->count; i++) {
        const ListingRow *row = &listing->items[i];
        if (row->kind == LISTING_INSTRUCTION)
            address = MAX(address, annotation->instructions.items[row->index].address);
        else if (row->kind == LISTING_SOURCE)
            number = MAX(number, row->number);
    }
    int digits = snprintf(NULL, 0, "%u", number), hex_digits = snprintf(NULL, 0, "%llx", (unsigned long long)address);
    return (size_t)MAX(digits, hex_digits);
}

void wording_cost(const Annotation *annotation, StrBuf *out) {
    const Analysis *analysis = annotation->analysis;
    double total = heat_total(annotation->heat);
    if (total > 0)
        strbuf_printf(out, "Shares are of its %s (%s of all)", units_weight(total, analysis_event(analysis)->unit).text,
                      units_percent(total, analysis->series[annotation->series].whole).text);
    else
        strbuf_add_text(out, "No samples");
}
