#include "loaders/formats/pprof/pprof_file.h"

#include "core/base/bounds.h"
#include "loaders/input/pace.h"

#include <zlib.h>

static void add_row(PprofFile *file, PprofTable *table, Cursor row) {
    uint64_t fields[PPROF_ID + 1];
    proto_read_numbers(row, fields, COUNT_OF(fields));
    if (fields[PPROF_ID])
        idmap_set(&table->by_id, fields[PPROF_ID], (uint32_t)table->rows.count);
    vec_push(&table->rows, row);
    if (row.size)
        file->tables_crc = (uint32_t)crc32_z(file->tables_crc, row.bytes, row.size);
}

static void index_field(PprofFile *file, ProtoField field) {
    if (field.number == PPROF_SAMPLE_TYPE)
        vec_push(&file->sample_types, field.bytes);
    else if (field.number == PPROF_MAPPING)
        add_row(file, &file->mappings, field.bytes);
    else if (field.number == PPROF_LOCATION)
        add_row(file, &file->locations, field.bytes);
    else if (field.number == PPROF_FUNCTION)
        add_row(file, &file->functions, field.bytes);
    else if (field.number == PPROF_STRING)
        vec_push(&file->strings, (Str){(const char *)field.bytes.bytes, field.bytes.size});
    else if (field.number == PPROF_COMMENT)
        proto_collect(field, &file->comments);
    else if (field.number < PPROF_FIELDS)
        file->numbers[field.number] = field.value;
}

static bool check_index(const PprofFile *file, const Load *load, Error *error) {
    bool intact = file->whole.size == load->input->size;
    if (!intact && (!file->strings.count || !file->sample_types.count))
        return error_set_offset(error, file->whole.size, "copy or export it again",
                                "the profile is cut short or damaged, before the names that it needs");
    if (!file->strings.count || !file->sample_types.count)
        return error_set(error, "copy or export it again", "the profile has no %s",
                         file->strings.count ? "sample types" : "string table");
    if (file->sample_types.count > LIMIT_EVENTS)
        return error_set(error, "the file is damaged", "the profile has more than %u sample types", LIMIT_EVENTS);
    if (!intact)
        builder_note(load->builder,
                     "The profile is cut short or damaged at offset 0x%zx; the %zu bytes from there are skipped.",
                     file->whole.size, load->input->size - file->whole.size);
    return true;
}

bool pprof_file_index(PprofFile *file, const Load *load, Error *error) {
    Cursor cursor = cursor_make(load->input->bytes, load->input->size);
    size_t intact = 0;
    Pace pace = {load->input, load->progress, 0};
    progress_begin(load->progress, "Reading tables", cursor.size);
    for (ProtoField field; proto_next(&cursor, &field); intact = cursor.position) {
        index_field(file, field);
        if (!pace_keep(&pace, cursor.position))
            return error_set_cancelled(error);
    }
    file->whole = cursor_make(load->input->bytes, intact);
    return check_index(file, load, error);
}

Str pprof_file_string(const PprofFile *file, uint64_t index) {
    return index < file->strings.count ? file->strings.items[index] : STR("");
}

// The messages of a profile have only low field numbers, which text seldom keeps to for long.
static bool is_message(Cursor message) {
    for (ProtoField field; proto_next(&message, &field);)
        if (field.number >= PPROF_FIELDS)
            return false;
    return !message.failed;
}

Sniff pprof_file_sniff(const Input *input) {
    Str head = input_head(input);
    Cursor cursor = cursor_make(head.ptr, head.len);
    size_t fields = 0, messages = 0;
    for (ProtoField field; fields < 64 && proto_next(&cursor, &field); fields++) {
        bool holds_message = field.number <= PPROF_FUNCTION || field.number == PPROF_PERIOD_TYPE;
        bool holds_bytes = holds_message || field.number == PPROF_STRING;
        if (field.number >= PPROF_FIELDS || (field.has_bytes != holds_bytes && field.number != PPROF_COMMENT) ||
            (holds_message && !is_message(field.bytes)))
            return SNIFF_NO;
        messages += holds_message;
    }
    return fields >= 2 && (messages || fields == 64) ? SNIFF_LIKELY : SNIFF_NO;
}

static void table_free(PprofTable *table) {
    vec_free(&table->rows);
    idmap_free(&table->by_id);
}

void pprof_file_free(PprofFile *file) {
    vec_free(&file->strings);
    vec_free(&file->sample_types);
    table_free(&file->mappings);
    table_free(&file->locations);
    table_free(&file->functions);
    vec_free(&file->comments);
}
