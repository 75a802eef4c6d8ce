#include "loaders/annotate/types/layout.h"

#include "loaders/annotate/types/fields.h"

enum {
    DEEPEST_LAYOUT = 48,
    MOST_ROWS = 10000
};

typedef struct {
    Types *types;
    const FieldUse *uses;
    size_t use_count;
    Arena *arena;
    Layout rows;
    StrBuf path;
    uint64_t cache_line; // That of the last row.
    unsigned nesting, steps;
} Drawing;

bool layout_row_holds(const LayoutRow *row, uint64_t offset, const char *path) {
    if (row->kind != LAYOUT_MEMBER)
        return false;
    bool inside = offset >= row->offset && offset - row->offset < row->size;
    bool by_name = row->overlaid || !row->size || strstr(path, FIELD_ALTERNATIVE);
    if (!by_name || !row->is_named)
        return inside;
    for (Str rest = str_from(path); rest.len;) {
        size_t end = str_find(rest, FIELD_ALTERNATIVE);
        Str one = str_slice(rest, 0, end);
        if (str_eat(&one, row->path) && (!one.len || one.ptr[0] == '.' || one.ptr[0] == '['))
            return true;
        rest = end == STR_NOT_FOUND ? STR("") : str_skip(rest, end + strlen(FIELD_ALTERNATIVE));
    }
    return false;
}

static LayoutRow blank_row(LayoutKind kind, uint32_t depth, uint64_t offset, uint64_t size) {
    return (LayoutRow){kind, depth, offset, size, .name = "", .type = "", .path = ""};
}

static void add_row(Drawing *drawing, LayoutRow row) {
    uint64_t cache_line = row.offset / CACHE_LINE_SIZE;
    if (cache_line != drawing->cache_line && cache_line)
        vec_push(&drawing->rows, blank_row(LAYOUT_CACHE_LINE, row.depth, cache_line * CACHE_LINE_SIZE, 0));
    drawing->cache_line = cache_line;
    vec_push(&drawing->rows, row);
}

static void add_hole(Drawing *drawing, LayoutRow parent, uint64_t from, uint64_t to) {
    if (from < to)
        add_row(drawing, blank_row(LAYOUT_HOLE, parent.depth, parent.offset + from, to - from));
}

static const char *member_label(Drawing *drawing, const Member *member) {
    if (member->bits)
        return arena_printf(drawing->arena, "%s:%u", member->name, member->bits);
    if (member->name[0])
        return arena_copy(drawing->arena, str_from(member->name));
    return member->kind == MEMBER_BASE ? "(base)" : "(unnamed)";
}

static LayoutRow member_row(Drawing *drawing, const Member *member, LayoutRow parent) {
    const char *type = member->kind == MEMBER_VARIANT ? "variant" : types_get(drawing->types, member->type)->name;
    LayoutRow row = {.depth = parent.depth,
                     .offset = parent.offset + member->offset,
                     .size = member->size,
                     .name = member_label(drawing, member),
                     .type = arena_copy(drawing->arena, str_from(type)),
                     .path = arena_copy(drawing->arena, strbuf_str(&drawing->path)),
                     .is_named = member->name[0],
                     .overlaid = parent.overlaid || member->bits};
    for (size_t i = 0; i < drawing->use_count; i++) {
        if (layout_row_holds(&row, drawing->uses[i].offset, drawing->uses[i].path)) {
            row.reads += drawing->uses[i].reads;
            row.writes += drawing->uses[i].writes;
        }
    }
    return row;
}

// Where the record is itself a base, its virtual bases lie elsewhere.
static void add_tail(Drawing *drawing, TypeId id, LayoutRow parent, uint64_t filled) {
    uint64_t size = types_get(drawing->types, id)->size;
    if (!types_has_virtual_bases(drawing->types, id)) {
        add_hole(drawing, parent, filled, size);
    } else if (parent.is_named || !parent.depth) {
        LayoutRow row = blank_row(LAYOUT_MEMBER, parent.depth, parent.offset + filled, size - filled);
        row.name = "(virtual bases)";
        add_row(drawing, row);
    }
}

static void add_members(Drawing *drawing, TypeId id, LayoutRow parent, bool has_holes);

static void add_member(Drawing *drawing, TypeId record, const Member *member, LayoutRow parent) {
    size_t length = drawing->path.len;
    field_add_step(drawing->types, record, member, &drawing->path);
    LayoutRow row = member_row(drawing, member, parent);
    bool is_wrapped = length && drawing->path.len == length && (member->name[0] || member->kind == MEMBER_BASE) &&
                      member->size == types_get(drawing->types, record)->size;
    if (!is_wrapped) {
        add_row(drawing, row);
        row.depth++;
    }
    TypeId inner = member->type;
    for (; types_get(drawing->types, inner)->kind == TYPE_ARRAY; inner = types_get(drawing->types, inner)->target)
        strbuf_add_text(&drawing->path, "[]");
    if (row.reads + row.writes > 0 || (member->kind != MEMBER_FIELD && parent.depth == 0))
        add_members(drawing, inner, row, member->kind != MEMBER_VARIANT);
    strbuf_truncate(&drawing->path, length);
}

static void add_members(Drawing *drawing, TypeId id, LayoutRow parent, bool has_holes) {
    const Type *record = types_get(drawing->types, id);
    Members members = types_members(drawing->types, id);
    if (drawing->nesting == DEEPEST_LAYOUT || !members.count)
        return;
    drawing->nesting++;
    parent.overlaid = parent.overlaid || record->overlays;
    uint64_t filled = 0;
    for (size_t i = 0; i < members.count && drawing->steps++ < MOST_ROWS; i++) {
        const Member *member = &members.items[i];
        if (field_is_empty(drawing->types, member))
            continue;
        if (has_holes)
            add_hole(drawing, parent, filled, member->offset);
        add_member(drawing, id, member, parent);
        filled = MAX(filled, member->offset + member->size);
    }
    if (has_holes && drawing->steps < MOST_ROWS && filled < record->size)
        add_tail(drawing, id, parent, filled);
    drawing->nesting--;
}

Layout layout_make(Types *types, TypeId type, const FieldUse *uses, size_t count, Arena *arena) {
    Drawing drawing = {.types = types, .uses = uses, .use_count = count, .arena = arena};
    add_members(&drawing, type, (LayoutRow){0}, true);
    strbuf_free(&drawing.path);
    return drawing.rows;
}
