#include "loaders/annotate/types/fields.h"

#include "core/base/match.h"

enum {
    DEEPEST_FIELD = 48,
    DEEPEST_EMPTY = 8,
    MOST_STEPS = 2048, // In one search: unions of unions multiply.
    MOST_CANDIDATES = 64,
    MOST_NAMED = 4,
    VECTOR_SIZE = 16
};

// What remains of an access on the way down.
typedef struct {
    TypeId type;
    uint64_t offset, stride;
    uint64_t skipped; // The bytes of the array elements that were stepped over.
    TypeId container; // The Rust collection around, whose untyped pointer leads to its elements.
    bool in_slice, is_option_tag, is_element;
    const char *through; // The last member that a wide access also covers, or NULL.
    unsigned depth;
} Descent;

typedef struct {
    Descent end;
    bool exact; // The access is of just this field's bytes.
    Str path;
} Candidate;

typedef struct {
    Types *types;
    uint32_t size;
    bool wants_path;
    StrBuf path;
    Arena arena;
    unsigned steps;
    Candidate *candidates; // With room for MOST_CANDIDATES.
    size_t count;
    bool cut_short;       // There may be more candidates.
    FieldVerdict failure; // If there are none.
} Search;

static bool is_named(const Type *type, const char *prefix) {
    return str_starts(str_from(type->name), prefix);
}

// C++ gives a class without data a size of 1. `depth` bounds the search through its bases.
static bool holds_no_data(Types *types, TypeId id, unsigned depth) {
    const Type *type = types_get(types, id);
    if (type->kind != TYPE_RECORD || type->size > 1 || depth > DEEPEST_EMPTY)
        return false;
    Members members = types_members(types, id);
    return !type->size || !members.count ||
           (members.count == 1 && holds_no_data(types, members.items[0].type, depth + 1));
}

bool field_is_empty(Types *types, const Member *member) {
    return member->kind != MEMBER_VARIANT && holds_no_data(types, member->type, 0);
}

static bool is_wrapper(Types *types, TypeId id) {
    const Type *type = types_get(types, id);
    if (!is_named(type, "core::") && !is_named(type, "alloc::") && !is_named(type, "std::") &&
        !is_named(type, "__gnu_cxx::"))
        return false;
    Members members = types_members(types, id);
    size_t filled = 0;
    for (size_t i = 0; i < members.count; i++)
        if (!field_is_empty(types, &members.items[i]))
            filled++;
    return filled == 1;
}

void field_add_step(Types *types, TypeId record, const Member *member, StrBuf *path) {
    if (member->name[0] && !(path->len && is_wrapper(types, record)))
        strbuf_printf(path, "%s%s", path->len ? "." : "", member->name);
}

static bool is_flexible(const Types *types, const Member *member) {
    return member->size == 0 && types_get(types, member->type)->kind == TYPE_ARRAY;
}

static bool has_flexible_end(Types *types, TypeId id) {
    Members members = types_members(types, id);
    return members.count && is_flexible(types, &members.items[members.count - 1]);
}

static bool member_holds(const Types *types, const Type *record, const Member *member, uint64_t offset) {
    bool endless = is_flexible(types, member) && member == &record->members.items[record->members.count - 1];
    return offset >= member->offset && (offset - member->offset < member->size || endless);
}

static void descend(Search *search, Descent at);

// An index that is left over would move the access to some other field, unless all its neighbours are alike.
static void reach_leaf(Search *search, const Type *type, Descent at) {
    if (at.stride && !at.is_element)
        return;
    if (search->count == MOST_CANDIDATES) {
        search->cut_short = true;
        return;
    }
    Candidate *candidate = &search->candidates[search->count++];
    *candidate = (Candidate){at, at.offset == 0 && type->size == search->size, {0}};
    if (search->wants_path)
        candidate->path = str_from(arena_printf(&search->arena, "%s%s%s", strbuf_text(&search->path),
                                                at.through ? ".." : "", at.through ? at.through : ""));
}

static void descend_array(Search *search, const Type *array, Descent at) {
    uint64_t element = types_get(search->types, array->target)->size;
    if (!element)
        return;
    if (at.stride && array->size > 2 * element && at.offset >= array->size - element) {
        search->failure = FIELD_AMBIGUOUS;
        return;
    }
    at.type = array->target;
    at.skipped += at.offset - at.offset % element;
    at.offset %= element;
    at.stride = at.stride % element ? at.stride : 0;
    at.is_element = true;
    size_t length = search->path.len;
    if (search->wants_path)
        strbuf_add_text(&search->path, "[]");
    descend(search, at);
    strbuf_truncate(&search->path, length);
}

static const char *last_covered(const Search *search, Members members, size_t first, uint64_t offset) {
    const char *name = NULL;
    uint64_t first_end = members.items[first].offset + members.items[first].size;
    for (size_t i = first + 1; i < members.count && members.items[i].offset < offset + search->size; i++)
        if (members.items[i].offset >= first_end && members.items[i].size && members.items[i].name[0])
            name = members.items[i].name;
    return name;
}

// The pointers of a Rust slice, of libstdc++'s and libc++'s vectors and strings, and to a table of virtual functions.
static bool points_into_array(const Member *member) {
    Words names = WORDS("data_ptr", "_M_start", "_M_finish", "_M_p", "__begin_", "__end_");
    return match_any(str_from(member->name), MATCH_WHOLE, names) || str_starts(str_from(member->name), "_vptr");
}

static void descend_record(Search *search, const Type *record, Descent at) {
    Members members = types_members(search->types, at.type);
    if (is_named(record, "alloc::raw_vec::RawVec") || is_named(record, "hashbrown::raw::RawTable"))
        at.container = at.container != NO_TYPE ? at.container : at.type;
    size_t length = search->path.len;
    for (size_t i = 0; i < members.count && members.items[i].offset <= at.offset && !search->cut_short; i++) {
        const Member *member = &members.items[i];
        if (!member_holds(search->types, record, member, at.offset))
            continue;
        if (member->kind == MEMBER_BASE && types_get(search->types, member->type)->kind == TYPE_DECLARED) {
            search->failure = FIELD_UNDEFINED;
            continue;
        }
        Descent inner = at;
        inner.type = member->type;
        inner.offset = at.offset - member->offset;
        inner.is_option_tag = member->kind == MEMBER_TAG && is_named(record, "core::option::Option<");
        inner.is_element = false;
        inner.in_slice = points_into_array(member);
        inner.through = last_covered(search, members, i, at.offset);
        if (search->wants_path)
            field_add_step(search->types, at.type, member, &search->path);
        descend(search, inner);
        strbuf_truncate(&search->path, length);
    }
}

static void descend(Search *search, Descent at) {
    const Type *type = types_get(search->types, at.type);
    if (++at.depth > DEEPEST_FIELD || ++search->steps > MOST_STEPS)
        search->cut_short = true;
    else if (type->kind == TYPE_ARRAY)
        descend_array(search, type, at);
    else if (type->kind == TYPE_RECORD)
        descend_record(search, type, at);
    else
        reach_leaf(search, type, at);
}

// Where fields share their bytes, one of just the access's size rules out those of another.
static void keep_best_candidates(Search *search) {
    bool any_exact = false;
    for (size_t i = 0; i < search->count; i++)
        any_exact = any_exact || search->candidates[i].exact;
    size_t kept = 0;
    for (size_t i = 0; i < search->count; i++)
        if (search->candidates[i].exact || !any_exact)
            search->candidates[kept++] = search->candidates[i];
    search->count = kept;
}

static Pointee pointee_of(Types *types, const Descent *end) {
    Pointee pointee = {.type = types_get(types, end->type)->target, .in_array = end->in_slice};
    if (end->container == NO_TYPE)
        return pointee;
    TypeId element = types_argument(types, end->container);
    if (is_named(types_get(types, end->container), "hashbrown::"))
        return (Pointee){.type = pointee.type, .below = element, .in_array = true};
    return (Pointee){.type = element, .in_array = true};
}

static bool is_pointer(const Types *types, const Candidate *candidate) {
    return candidate->exact && types_get(types, candidate->end.type)->kind == TYPE_POINTER;
}

// A value that is used as an address was one of the candidates that are pointers, so the others do not count.
static Pointee agreed_pointee(const Search *search) {
    Pointee agreed = {0};
    bool seen = false;
    for (size_t i = 0; i < search->count; i++) {
        const Candidate *candidate = &search->candidates[i];
        if (!is_pointer(search->types, candidate))
            continue;
        Pointee pointee = pointee_of(search->types, &candidate->end);
        if (seen && pointee.type != agreed.type)
            return (Pointee){0};
        agreed = pointee;
        seen = true;
    }
    return search->cut_short ? (Pointee){0} : agreed;
}

// The tag of an Option<Box<T>> is the pointer itself, so beside a field it adds nothing.
static void add_paths(const Search *search, StrBuf *out) {
    size_t named = 0;
    bool any_field = false;
    for (size_t i = 0; i < search->count; i++)
        any_field = any_field || !search->candidates[i].end.is_option_tag;
    for (size_t i = 0; i < search->count && named <= MOST_NAMED; i++) {
        bool repeats = i && str_equal(search->candidates[i].path, search->candidates[i - 1].path);
        if (repeats || (any_field && search->candidates[i].end.is_option_tag))
            continue;
        strbuf_add_text(out, named ? FIELD_ALTERNATIVE : "");
        strbuf_add(out, named++ < MOST_NAMED ? search->candidates[i].path : STR("..."));
    }
    if (search->cut_short && named <= MOST_NAMED)
        strbuf_add_text(out, FIELD_ALTERNATIVE "...");
}

static uint64_t wrap(int64_t offset, uint64_t size) {
    int64_t rest = offset % (int64_t)size;
    return (uint64_t)(rest < 0 ? rest + (int64_t)size : rest);
}

// These say how Rust may use a value, and nothing of what it is.
static TypeId unwrap(Types *types, TypeId id) {
    for (unsigned depth = 0; depth < DEEPEST_FIELD; depth++) {
        const Type *type = types_get(types, id);
        bool wraps = is_named(type, "core::mem::") || is_named(type, "core::cell::UnsafeCell<");
        TypeId inner = wraps ? types_argument(types, id) : NO_TYPE;
        if (inner == NO_TYPE || types_get(types, inner)->size != type->size)
            break;
        id = inner;
    }
    return id;
}

// Steps from an array to its element, and from a neighbour in an array to the object itself. A pointer to a base class
// or a header is often used to reach what lies after it, so neighbours are believed only on evidence.
static bool enter_object(Types *types, Pointee *place) {
    if (place->below != NO_TYPE && place->offset < 0 && place->stride != 1)
        place->type = place->below;
    place->type = unwrap(types, types_complete(types, place->type));
    const Type *type = types_get(types, place->type);
    for (unsigned depth = 0; type->kind == TYPE_ARRAY && depth < DEEPEST_FIELD; depth++) {
        if (!place->in_array && !place->stride && type->size && (uint64_t)place->offset >= type->size)
            return false;
        place->in_array = true;
        place->type = unwrap(types, type->target);
        type = types_get(types, place->type);
    }
    if (!type->size || has_flexible_end(types, place->type))
        return type->kind == TYPE_RECORD && place->offset >= 0;
    if (place->stride && place->stride % type->size == 0) {
        place->in_array = true;
        place->stride = 0;
    }
    if (!place->in_array && (uint64_t)place->offset >= type->size)
        return false;
    place->offset = (int64_t)wrap(place->offset, type->size);
    return true;
}

// A pointer to bytes is how C and Rust point to anything at all, so a wider access needs a known run of bytes.
static bool scalar_fits(const Type *type, Pointee place, uint32_t size) {
    bool run_of_bytes = type->size == 1 && place.in_array && place.below == NO_TYPE;
    return type->kind == TYPE_RECORD || size <= type->size || size >= VECTOR_SIZE || run_of_bytes ||
           (type->size > 1 && place.in_array);
}

static Field field_of_candidates(const Search *search, Pointee place) {
    const Candidate *first = &search->candidates[0];
    bool is_certain = search->count == 1 && first->exact && !search->cut_short;
    Field field = {.verdict = FIELD_FOUND,
                   .type = place.type,
                   .offset = (uint64_t)place.offset - first->end.skipped,
                   .leaf = is_certain ? first->end.type : NO_TYPE,
                   .may_point = search->cut_short,
                   .pointee = agreed_pointee(search)};
    for (size_t i = 0; i < search->count; i++)
        field.may_point = field.may_point || is_pointer(search->types, &search->candidates[i]) ||
                          types_get(search->types, search->candidates[i].end.type)->kind == TYPE_DECLARED;
    return field;
}

static Field search_field(Types *types, Pointee place, uint32_t size, StrBuf *path) {
    Pointee given = place;
    given.in_array = place.in_array || types_get(types, place.type)->kind == TYPE_ARRAY;
    bool entered = enter_object(types, &place);
    const Type *type = types_get(types, place.type);
    if (!entered || !scalar_fits(type, type->size == 1 ? given : place, size))
        return (Field){.verdict = type->kind == TYPE_DECLARED ? FIELD_UNDEFINED : FIELD_MISMATCH};

    Candidate candidates[MOST_CANDIDATES];
    Search search = {
        .types = types, .size = size, .wants_path = path, .candidates = candidates, .failure = FIELD_MISMATCH};
    Descent top = {.type = place.type, .offset = (uint64_t)place.offset, .stride = place.stride, .is_element = true};
    descend(&search, top);
    size_t unforked = search.count;
    top.offset += place.fork;
    if (place.fork && unforked && type->kind == TYPE_RECORD) {
        descend(&search, top);
        search.count = search.count > unforked ? search.count : 0;
    }
    keep_best_candidates(&search);
    Field field = search.count ? field_of_candidates(&search, place) : (Field){.verdict = search.failure};
    if (search.count && path)
        add_paths(&search, path);
    strbuf_free(&search.path);
    arena_free(&search.arena);
    return field;
}

// A walk such as `link = &(*link)->next` is at a node's field on every step but the first.
static bool is_link(Types *types, Pointee place, uint32_t size) {
    return place.holder != NO_TYPE && place.held_at != SEVERAL_PLACES && !place.offset && !place.stride &&
           !place.in_array && search_field(types, place, size, NULL).pointee.type == place.holder;
}

Field field_find(Types *types, Pointee place, uint32_t size, StrBuf *path) {
    if (!path || !is_link(types, place, size))
        return search_field(types, place, size, path);
    Field field = search_field(types, (Pointee){.type = place.holder, .offset = place.held_at}, size, path);
    if (field.verdict != FIELD_FOUND)
        return search_field(types, place, size, path);
    strbuf_add_text(path, FIELD_ALTERNATIVE "(head)");
    return field;
}

Field field_find_indexed(Types *types, Pointee place, uint32_t size, StrBuf *path) {
    Field field = field_find(types, place, size, path);
    if (field.verdict != FIELD_MISMATCH || !place.stride || types_get(types, place.type)->kind != TYPE_RECORD)
        return field;
    place.offset = (int64_t)((uint64_t)place.offset + place.stride);
    Field next = search_field(types, place, size, NULL);
    bool is_first_element = next.leaf != NO_TYPE && next.offset == (uint64_t)place.offset;
    return is_first_element ? search_field(types, place, size, path) : field;
}

static bool holds_type(Types *types, TypeId outer, uint64_t offset, TypeId inner, unsigned depth, unsigned *steps) {
    const Type *type = types_get(types, outer);
    if (outer == inner || depth > DEEPEST_FIELD || ++*steps > MOST_STEPS)
        return outer == inner && offset == 0;
    if (type->kind == TYPE_ARRAY) {
        uint64_t element = types_get(types, type->target)->size;
        return element && holds_type(types, type->target, offset % element, inner, depth + 1, steps);
    }
    Members members = types_members(types, outer);
    for (size_t i = 0; i < members.count && members.items[i].offset <= offset; i++) {
        const Member *member = &members.items[i];
        if (member_holds(types, type, member, offset) &&
            holds_type(types, member->type, offset - member->offset, inner, depth + 1, steps))
            return true;
    }
    return false;
}

bool field_encloses(Types *types, Pointee outer, Pointee inner) {
    outer.offset = (int64_t)((uint64_t)outer.offset - (uint64_t)inner.offset);
    outer.in_array = outer.in_array || outer.type == inner.type;
    if (outer.type == inner.type && outer.offset == 0)
        return true;
    unsigned steps = 0;
    return types_get(types, outer.type)->kind != TYPE_DECLARED && enter_object(types, &outer) &&
           holds_type(types, outer.type, (uint64_t)outer.offset, unwrap(types, inner.type), 0, &steps);
}
