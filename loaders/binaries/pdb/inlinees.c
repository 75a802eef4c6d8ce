#include "loaders/binaries/pdb/inlinees.h"

#include "core/base/bounds.h"
#include "loaders/binaries/pdb/codeview.h"

enum {
    STREAM_TYPES = 2,
    STREAM_IDS = 4,
};

enum {
    LF_CLASS = 0x1504,
    LF_STRUCTURE = 0x1505,
    LF_UNION = 0x1506,
    LF_ENUM = 0x1507,
    LF_INTERFACE = 0x1519,
    LF_FUNC_ID = 0x1601,
    LF_MFUNC_ID = 0x1602,
    LF_SUBSTR_LIST = 0x1604,
    LF_STRING_ID = 0x1605,
    LF_CLASS2 = 0x1608,
    LF_STRUCTURE2 = 0x1609,
    LF_FIRST_NUMERIC = 0x8000,
};

static void table_index(RecordTable *table, Cursor stream) {
    table->indexed = true;
    cursor_skip(&stream, 4); // The version.
    uint32_t header_size = cursor_u32(&stream);
    table->first = cursor_u32(&stream);
    cursor_skip(&stream, 4); // The last index.
    table->records = cursor_at(&stream, header_size, cursor_u32(&stream));
    Cursor rest = table->records;
    CodeViewRecord record;
    for (size_t offset = 0; codeview_next(&rest, &record); offset = rest.position)
        vec_push(&table->offsets, (uint32_t)offset);
}

// The kind is 0 if there is no such record.
static CodeViewRecord record_at(Inlinees *inlinees, uint32_t stream, uint32_t index) {
    RecordTable *table = stream == STREAM_IDS ? &inlinees->ids : &inlinees->types;
    if (!table->indexed)
        table_index(table, msf_stream(inlinees->msf, stream));
    CodeViewRecord record = {0};
    if (index >= table->first && index - table->first < table->offsets.count) {
        Cursor rest = table->records;
        cursor_seek(&rest, table->offsets.items[index - table->first]);
        codeview_next(&rest, &record);
    }
    return record;
}

// A small number is its own two bytes. A larger one has a tag there, which gives the width that follows.
static void skip_number(Cursor *body) {
    static const uint8_t widths[] = {1, 2, 2, 4, 4, 4, 8, 10, 16, 8, 8};
    size_t tag = cursor_u16(body);
    if (tag >= LF_FIRST_NUMERIC + COUNT_OF(widths))
        cursor_fail(body);
    else if (tag >= LF_FIRST_NUMERIC)
        cursor_skip(body, widths[tag - LF_FIRST_NUMERIC]);
}

// Each kind of record has fields of fixed size, then perhaps numbers, then the name.
static Str class_name(CodeViewRecord record) {
    static const struct {
        uint16_t kind;
        uint8_t fixed, numbers;
    } layouts[] = {
        {LF_CLASS, 16, 1}, {LF_STRUCTURE, 16, 1}, {LF_INTERFACE, 16, 1},  {LF_UNION, 8, 1},
        {LF_ENUM, 12, 0},  {LF_CLASS2, 16, 2},    {LF_STRUCTURE2, 16, 2},
    };
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (layouts[i].kind != record.kind)
            continue;
        cursor_skip(&record.body, layouts[i].fixed);
        for (size_t number = 0; number < layouts[i].numbers; number++)
            skip_number(&record.body);
        return cursor_string(&record.body);
    }
    return (Str){0};
}

// A long string is a list of pieces and then its own tail.
static void add_string(Inlinees *inlinees, uint32_t id, StrBuf *out) {
    CodeViewRecord string = record_at(inlinees, STREAM_IDS, id);
    if (string.kind != LF_STRING_ID)
        return;
    CodeViewRecord list = record_at(inlinees, STREAM_IDS, cursor_u32(&string.body));
    uint32_t pieces = list.kind == LF_SUBSTR_LIST ? cursor_u32(&list.body) : 0;
    for (uint32_t i = 0; i < pieces && !list.body.failed && out->len < LIMIT_NAME_BYTES / 2; i++) {
        CodeViewRecord piece = record_at(inlinees, STREAM_IDS, cursor_u32(&list.body));
        cursor_skip(&piece.body, 4);
        if (piece.kind == LF_STRING_ID)
            strbuf_add(out, cursor_string(&piece.body));
    }
    strbuf_add(out, cursor_string(&string.body));
}

static void add_function_name(Inlinees *inlinees, uint32_t id, StrBuf *out) {
    CodeViewRecord function = record_at(inlinees, STREAM_IDS, id);
    uint32_t scope = cursor_u32(&function.body);
    if (function.kind == LF_FUNC_ID)
        add_string(inlinees, scope, out);
    else if (function.kind == LF_MFUNC_ID)
        strbuf_add(out, class_name(record_at(inlinees, STREAM_TYPES, scope)));
    else
        return;
    if (out->len)
        strbuf_add_text(out, "::");
    cursor_skip(&function.body, 4); // The function's type.
    strbuf_add(out, cursor_string(&function.body));
}

Str inlinees_name(Inlinees *inlinees, uint32_t id) {
    StrId name = idmap_get(&inlinees->known, id);
    if (name == NO_ID) {
        StrBuf text = {0};
        add_function_name(inlinees, id, &text);
        name = strpool_add(&inlinees->names, strbuf_str(&text));
        idmap_set(&inlinees->known, id, name);
        strbuf_free(&text);
    }
    return strpool_str(&inlinees->names, name);
}

void inlinees_free(Inlinees *inlinees) {
    vec_free(&inlinees->ids.offsets);
    vec_free(&inlinees->types.offsets);
    idmap_free(&inlinees->known);
    strpool_free(&inlinees->names);
}
