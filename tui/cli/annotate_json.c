#include "tui/cli/annotate_json.h"

#include "core/report/json.h"

static void write_text_or_null(JsonWriter *json, const char *key, const char *text) {
    jsonw_text(json, key, text[0] ? text : NULL);
}

// As text, because a kernel's addresses do not fit the numbers of most JSON readers.
static void write_address(JsonWriter *json, const char *key, uint64_t address) {
    char text[24];
    snprintf(text, sizeof text, "0x%llx", (unsigned long long)address);
    jsonw_text(json, key, address ? text : NULL);
}

static void write_memory(JsonWriter *json, const MemoryCost *cost) {
    if (cost->timed > 0)
        jsonw_number(json, "latency", cost->cycles / cost->timed);
    bool any = false;
    for (MemoryLevel level = LEVEL_L1; level < LEVEL_COUNT; level++) {
        if (cost->levels[level] <= 0)
            continue;
        if (!any)
            jsonw_begin_object(json, "levels");
        jsonw_number(json, memory_level_name(level), cost->levels[level]);
        any = true;
    }
    if (any)
        jsonw_end_object(json);
}

static void write_heat(JsonWriter *json, Heat heat) {
    jsonw_number(json, "self", heat.self);
    jsonw_number(json, "total", heat_total(heat));
}

static void write_place(JsonWriter *json, const Annotation *annotation, uint32_t line) {
    write_text_or_null(json, "file", annotation->files.items[annotation->lines.items[line].file].recorded);
    jsonw_integer(json, "line", annotation->lines.items[line].number);
}

static void write_files(JsonWriter *json, const Annotation *annotation) {
    jsonw_begin_array(json, "files");
    for (size_t i = 0; i < annotation->files.count; i++) {
        const SourceFile *file = &annotation->files.items[i];
        if (!file->recorded[0])
            continue;
        jsonw_begin_object(json, NULL);
        jsonw_text(json, "file", file->recorded);
        jsonw_text(json, "path", file->path);
        jsonw_text(json, "state", source_state_name(file->state));
        jsonw_end_object(json);
    }
    jsonw_end_array(json);
}

// Writes the calls of a line, which begin at `*next`.
static void write_calls(JsonWriter *json, const Annotation *annotation, uint32_t line, size_t *next) {
    jsonw_begin_array(json, "calls");
    for (; *next < annotation->calls.count && annotation->calls.items[*next].line == line; ++*next) {
        const CodeCall *call = &annotation->calls.items[*next];
        jsonw_begin_object(json, NULL);
        jsonw_text(json, "name", symbols_name(analysis_symbols(annotation->analysis), call->function));
        jsonw_bool(json, "inlined", call->inlined);
        jsonw_number(json, "total", heat_total(call->heat));
        jsonw_end_object(json);
    }
    jsonw_end_array(json);
}

static void write_lines(JsonWriter *json, const Annotation *annotation) {
    size_t next_call = 0;
    jsonw_begin_array(json, "lines");
    for (uint32_t id = 0; id < annotation->lines.count; id++) {
        const CodeLine *line = &annotation->lines.items[id];
        const SourceFile *file = &annotation->files.items[line->file];
        if (!line->is_own)
            continue;
        jsonw_begin_object(json, NULL);
        write_place(json, annotation, id);
        if (line->number && line->number <= file->line_count)
            jsonw_str(json, "text", file->lines[line->number - 1]);
        else
            jsonw_null(json, "text");
        write_heat(json, line->heat);
        write_memory(json, &line->memory);
        write_calls(json, annotation, id, &next_call);
        jsonw_end_object(json);
    }
    jsonw_end_array(json);
}

static void write_innermost_lines(JsonWriter *json, const Annotation *annotation) {
    jsonw_begin_array(json, "innermost_lines");
    for (uint32_t id = 0; id < annotation->lines.count; id++) {
        if (annotation->lines.items[id].innermost <= 0)
            continue;
        jsonw_begin_object(json, NULL);
        write_place(json, annotation, id);
        jsonw_number(json, "self", annotation->lines.items[id].innermost);
        jsonw_end_object(json);
    }
    jsonw_end_array(json);
}

static void write_data(JsonWriter *json, const CodeData *data) {
    jsonw_begin_object(json, "data");
    write_text_or_null(json, "type", data->type);
    if (data->reason == UNTYPED_NONE) {
        jsonw_text(json, "field", data->field);
        jsonw_integer(json, "offset", data->offset);
        write_text_or_null(json, "variable", data->variable);
        jsonw_bool(json, "writes", data->writes);
    } else {
        jsonw_text(json, "reason", untyped_id(data->reason));
    }
    jsonw_number(json, "weight", data->weight);
    jsonw_end_object(json);
}

static void write_instruction(JsonWriter *json, const Annotation *annotation, const CodeInstruction *instruction) {
    jsonw_begin_object(json, NULL);
    write_address(json, "address", instruction->address);
    jsonw_text(json, "text", instruction->text);
    jsonw_text(json, "symbol", annotation->bodies.items[instruction->body].name);
    write_address(json, "target", instruction->target);
    write_text_or_null(json, "reference", instruction->reference);
    write_place(json, annotation, instruction->line);
    jsonw_begin_array(json, "inlined");
    for (uint32_t i = 0; i < instruction->inlined_count; i++) {
        jsonw_begin_object(json, NULL);
        jsonw_text(json, "name", instruction->inlined[i].name);
        write_place(json, annotation, instruction->inlined[i].line);
        jsonw_end_object(json);
    }
    jsonw_end_array(json);
    write_heat(json, instruction->heat);
    write_memory(json, &instruction->memory);
    write_data(json, &instruction->data);
    jsonw_end_object(json);
}

void annotate_print_json(FILE *out, const Annotation *annotation) {
    JsonWriter json = {.out = out};
    jsonw_begin_object(&json, NULL);
    jsonw_text(&json, "name", annotation->name);
    jsonw_text(&json, "module", annotation->module);
    jsonw_text(&json, "unit", unit_name(analysis_event(annotation->analysis)->unit));
    write_heat(&json, annotation->heat);
    jsonw_bool(&json, "estimated", annotation->estimated);
    jsonw_begin_array(&json, "notes");
    for (size_t i = 0; i < annotation->notes.count; i++)
        jsonw_text(&json, NULL, annotation->notes.items[i]);
    jsonw_end_array(&json);
    write_files(&json, annotation);
    write_lines(&json, annotation);
    write_innermost_lines(&json, annotation);
    jsonw_begin_array(&json, "instructions");
    for (size_t i = 0; i < annotation->instructions.count; i++)
        write_instruction(&json, annotation, &annotation->instructions.items[i]);
    jsonw_end_array(&json);
    jsonw_end_object(&json);
}

static void write_use(JsonWriter *json, double weight, double writes) {
    jsonw_number(json, "weight", weight);
    jsonw_number(json, "reads", weight - writes);
    jsonw_number(json, "writes", writes);
}

static void write_field(JsonWriter *json, const TypeProfile *profile, const FieldCost *field) {
    jsonw_begin_object(json, NULL);
    jsonw_text(json, "type", profile->types.items[field->type].name);
    jsonw_text(json, "field", field->path);
    write_text_or_null(json, "variable", field->variable);
    jsonw_integer(json, "offset", field->offset);
    write_use(json, field->weight, field->writes);
    write_memory(json, &field->memory);
    jsonw_begin_array(json, "sites");
    for (size_t i = 0; i < field->sites.count; i++) {
        const Site *site = &field->sites.items[i];
        jsonw_begin_object(json, NULL);
        jsonw_text(json, "function", symbols_name(analysis_symbols(profile->analysis), site->function));
        write_text_or_null(json, "file", site->file);
        jsonw_integer(json, "line", site->line);
        write_use(json, site->weight, site->writes);
        jsonw_end_object(json);
    }
    jsonw_end_array(json);
    jsonw_end_object(json);
}

static void write_layout_row(JsonWriter *json, const LayoutRow *row) {
    jsonw_begin_object(json, NULL);
    jsonw_text(json, "kind", row->kind == LAYOUT_HOLE ? "hole" : "member");
    jsonw_integer(json, "depth", row->depth);
    jsonw_integer(json, "offset", row->offset);
    jsonw_integer(json, "size", row->size);
    write_text_or_null(json, "name", row->name);
    write_text_or_null(json, "type", row->type);
    write_use(json, row->reads + row->writes, row->writes);
    jsonw_end_object(json);
}

static void write_type(JsonWriter *json, const TypeCost *type) {
    jsonw_begin_object(json, NULL);
    jsonw_text(json, "type", type->name);
    jsonw_integer(json, "size", type->size);
    write_use(json, type->weight, type->writes);
    write_memory(json, &type->memory);
    jsonw_begin_array(json, "layout");
    for (size_t i = 0; i < type->layout.count; i++)
        if (type->layout.items[i].kind != LAYOUT_CACHE_LINE)
            write_layout_row(json, &type->layout.items[i]);
    jsonw_end_array(json);
    jsonw_end_object(json);
}

static void write_reasons(JsonWriter *json, const TypeProfile *profile) {
    Untyped reasons[UNTYPED_COUNT];
    size_t count = type_profile_reasons(profile, reasons);
    jsonw_begin_array(json, "untyped");
    for (size_t i = 0; i < count; i++) {
        jsonw_begin_object(json, NULL);
        jsonw_text(json, "reason", untyped_id(reasons[i]));
        jsonw_number(json, "weight", profile->untyped[reasons[i]].weight);
        jsonw_bool(json, "access", untyped_is_access(reasons[i]));
        jsonw_text(json, "fix", untyped_advice(reasons[i]));
        jsonw_end_object(json);
    }
    jsonw_end_array(json);
}

void types_print_json(FILE *out, const TypeProfile *profile) {
    JsonWriter json = {.out = out};
    jsonw_begin_object(&json, NULL);
    jsonw_text(&json, "unit", unit_name(analysis_event(profile->analysis)->unit));
    jsonw_number(&json, "total", profile->total);
    jsonw_number(&json, "accesses", profile->accesses);
    jsonw_number(&json, "typed", profile->typed);
    jsonw_bool(&json, "estimated", profile->estimated);
    if (profile->caution)
        jsonw_text(&json, "caution", profile->caution);
    jsonw_begin_array(&json, "fields");
    for (size_t i = 0; i < profile->fields.count; i++)
        write_field(&json, profile, &profile->fields.items[i]);
    jsonw_end_array(&json);
    jsonw_begin_array(&json, "types");
    for (size_t i = 0; i < profile->types.count; i++)
        write_type(&json, &profile->types.items[i]);
    jsonw_end_array(&json);
    write_reasons(&json, profile);
    jsonw_end_object(&json);
}
