#include "loaders/binaries/pdb/compiland.h"

enum {
    S_THUNK32 = 0x1102,
    S_LPROC32 = 0x110f,
    S_GPROC32 = 0x1110,
    S_SEPCODE = 0x1132,
    S_LPROC32_ID = 0x1146,
    S_GPROC32_ID = 0x1147,
};

enum {
    SUBSECTION_LINES = 0xf2,
    SUBSECTION_CHECKSUMS = 0xf4,
    SUBSECTION_INLINEES = 0xf6,
};

#define LINE_MASK 0xffffffu
#define LINE_NEVER_STEP_INTO 0xf00f00u
#define LINE_ALWAYS_STEP_INTO 0xfeefeeu
#define LINE_BLOCK_HEADER_SIZE 12u
#define INLINEES_HAVE_EXTRA_FILES 1u

static const PdbLine NO_LINE = {.file = NO_ID};

static bool read_procedure(Cursor *body, const Sections *sections, Procedure *procedure) {
    cursor_skip(body, 4); // The parent.
    procedure->inner_end = cursor_u32(body);
    cursor_skip(body, 4); // The next procedure.
    uint32_t size = cursor_u32(body);
    cursor_skip(body, 12); // The prologue's end, the epilogue's start and the type.
    if (!sections_read_address(sections, body, &procedure->entry))
        return false;
    procedure->span = span_make(procedure->entry, size);
    cursor_skip(body, 1); // Flags.
    procedure->name = cursor_string(body);
    return true;
}

static bool read_thunk(Cursor *body, const Sections *sections, Procedure *procedure) {
    cursor_skip(body, 12); // The parent, the end and the next.
    if (!sections_read_address(sections, body, &procedure->entry))
        return false;
    procedure->span = span_make(procedure->entry, cursor_u16(body));
    cursor_skip(body, 1); // The kind of thunk.
    procedure->name = cursor_string(body);
    return true;
}

// Cold code that MSVC moved away. It has no name but that of the procedure whose address it gives.
static bool read_piece(Cursor *body, const Sections *sections, Procedure *piece) {
    cursor_skip(body, 8); // The parent and the end.
    uint32_t size = cursor_u32(body);
    cursor_skip(body, 4); // Flags.
    uint32_t offset = cursor_u32(body), owner_offset = cursor_u32(body);
    uint16_t section = cursor_u16(body), owner_section = cursor_u16(body);
    uint32_t start;
    if (!sections_code_address(sections, section, offset, &start))
        return false;
    piece->span = span_make(start, size);
    return sections_code_address(sections, owner_section, owner_offset, &piece->entry);
}

static bool read_code_record(CodeViewRecord *record, const Sections *sections, Procedure *procedure) {
    switch (record->kind) {
    case S_LPROC32:
    case S_GPROC32:
    case S_LPROC32_ID:
    case S_GPROC32_ID:
        return read_procedure(&record->body, sections, procedure);
    case S_THUNK32:
        return read_thunk(&record->body, sections, procedure);
    case S_SEPCODE:
        return read_piece(&record->body, sections, procedure);
    default:
        return false;
    }
}

// Procedures that the linker folded into one share a start. The first of them sorts last, where a search finds it.
static int compare_procedures(const void *a, const void *b) {
    const Procedure *left = a, *right = b;
    int order = span_compare(a, b);
    return order ? order : COMPARE(right->inner_start, left->inner_start);
}

static void name_pieces(Compiland *compiland) {
    for (size_t i = 0; i < compiland->procedures.count; i++) {
        Procedure *piece = &compiland->procedures.items[i];
        const Procedure *owner = piece->name.len ? NULL : spans_find(&compiland->procedures, piece->entry);
        if (owner)
            piece->name = owner->name;
    }
}

void compiland_read_procedures(Compiland *compiland, const Sections *sections) {
    Cursor rest = compiland->symbols;
    cursor_skip(&rest, 4); // The signature.
    for (CodeViewRecord record; codeview_next(&rest, &record);) {
        Procedure procedure = {.inner_start = (uint32_t)rest.position};
        if (!read_code_record(&record, sections, &procedure) || procedure.span.start == procedure.span.end)
            continue;
        // No two procedures may claim the same inner records, or reading them all would take quadratic time.
        if (compiland->procedures.count && procedure.inner_end) {
            Procedure *previous = &vec_last(&compiland->procedures);
            previous->inner_end = MIN(previous->inner_end, procedure.inner_start);
        }
        vec_push(&compiland->procedures, procedure);
    }
    vec_sort(&compiland->procedures, compare_procedures);
    name_pieces(compiland);
}

static uint32_t line_number(uint32_t field) {
    uint32_t line = field & LINE_MASK;
    return line == LINE_NEVER_STEP_INTO || line == LINE_ALWAYS_STEP_INTO ? 0 : line;
}

// Of several rows at one address, the first is that of the instruction there, and the last that of those after it.
static void add_line(Compiland *compiland, uint32_t *previous_start, LineSpan row) {
    bool repeats = row.span.start == *previous_start;
    *previous_start = row.span.start;
    row.span.start += repeats;
    if (compiland->lines.count && vec_last(&compiland->lines).span.start == row.span.start)
        compiland->lines.count--;
    vec_push(&compiland->lines, row);
}

// A row lasts until the next one starts or the code ends.
static void read_line_block(Compiland *compiland, Cursor *body, Span code, uint32_t *previous_start) {
    uint32_t file = cursor_u32(body), count = cursor_u32(body), size = cursor_u32(body);
    Cursor rows = cursor_split(body, (uint64_t)size - LINE_BLOCK_HEADER_SIZE);
    if (!cursor_holds(&rows, count, 8))
        return;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t start = code.start + cursor_u32(&rows);
        LineSpan row = {{start, code.end}, {file, line_number(cursor_u32(&rows))}};
        if (span_holds(code, start))
            add_line(compiland, previous_start, row);
    }
}

// Of procedures that were folded into one, the first gives the lines as it gives the name.
static void read_line_table(Compiland *compiland, Cursor body, const Sections *sections, IdMap *starts_seen) {
    uint32_t start, table = (uint32_t)starts_seen->count;
    if (!sections_read_address(sections, &body, &start) || idmap_intern(starts_seen, start, table) != table)
        return;
    cursor_skip(&body, 2); // Flags: whether columns follow the rows of each block.
    Span code = span_make(start, cursor_u32(&body));
    for (uint32_t previous_start = UINT32_MAX; cursor_left(&body);)
        read_line_block(compiland, &body, code, &previous_start);
}

static void read_declarations(Compiland *compiland, Cursor body) {
    bool extra_files = cursor_u32(&body) == INLINEES_HAVE_EXTRA_FILES;
    while (cursor_left(&body)) {
        uint32_t inlinee = cursor_u32(&body), file = cursor_u32(&body), line = cursor_u32(&body);
        if (extra_files)
            cursor_skip(&body, (uint64_t)cursor_u32(&body) * sizeof file);
        if (body.failed)
            return;
        idmap_intern(&compiland->declaration_of, inlinee, (uint32_t)compiland->declarations.count);
        vec_push(&compiland->declarations, (PdbLine){file, line});
    }
}

void compiland_read_lines(Compiland *compiland, const Sections *sections) {
    compiland->has_lines = true;
    IdMap starts_seen = {0};
    for (Cursor rest = compiland->subsections; cursor_left(&rest); codeview_align(&rest)) {
        uint32_t kind = cursor_u32(&rest);
        Cursor body = cursor_split(&rest, cursor_u32(&rest));
        if (kind == SUBSECTION_LINES)
            read_line_table(compiland, body, sections, &starts_seen);
        else if (kind == SUBSECTION_INLINEES)
            read_declarations(compiland, body);
        else if (kind == SUBSECTION_CHECKSUMS)
            compiland->checksums = body;
    }
    idmap_free(&starts_seen);
    vec_sort(&compiland->lines, span_compare);
}

PdbLine compiland_line(const Compiland *compiland, uint32_t address) {
    const LineSpan *row = spans_find(&compiland->lines, address);
    return row ? row->source : NO_LINE;
}

PdbLine compiland_declaration(const Compiland *compiland, uint32_t inlinee) {
    uint32_t index = idmap_get(&compiland->declaration_of, inlinee);
    return index == NO_ID ? NO_LINE : compiland->declarations.items[index];
}

Str compiland_file_name(const Compiland *compiland, Cursor strings, uint32_t file) {
    Cursor entry = cursor_at(&compiland->checksums, file, sizeof(uint32_t));
    cursor_seek(&strings, cursor_u32(&entry));
    return entry.failed ? (Str){0} : cursor_string(&strings);
}

void compiland_free(Compiland *compiland) {
    vec_free(&compiland->procedures);
    vec_free(&compiland->lines);
    vec_free(&compiland->declarations);
    idmap_free(&compiland->declaration_of);
}
