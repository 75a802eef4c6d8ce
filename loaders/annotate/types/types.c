#include "loaders/annotate/types/types.h"

#include <dwarf.h>

enum {
    DEEPEST_TYPE = 32, // Of pointers, arrays, typedefs and qualifiers around each other.
    MOST_DIMENSIONS = 16,
    MOST_BASES = 64,
    LONGEST_MADE_NAME = 1 << 14, // Each pointer or array repeats the name of its target.
    POINTER_SIZE = 8
};

// Far above any real object, and small enough that sums of offsets cannot overflow.
#define LARGEST_TYPE ((uint64_t)1 << 44)

typedef VEC(Member) MemberList;

const Type *types_get(const Types *types, TypeId id) {
    static const Type nothing = {.kind = TYPE_VOID, .name = "void"};
    return id == NO_TYPE ? &nothing : types->types.items[id - 1];
}

const char *types_keep(Types *types, Str text) {
    return strpool_text(&types->names, strpool_add(&types->names, text));
}

// `detail` tells apart types of one name and size. The name is released.
static TypeId intern(Types *types, Type type, StrBuf *name, uint64_t detail) {
    type.name = types_keep(types, strbuf_str(name));
    strbuf_free(name);
    if (type.size > LARGEST_TYPE)
        return NO_TYPE;
    uint64_t shape = hash_mix(hash_mix(hash_mix(hash_u64((uintptr_t)type.name), type.size), type.kind), detail);
    TypeId id = idmap_intern(&types->of_shape, shape, (uint32_t)types->types.count + 1);
    if (id > types->types.count) {
        Type *kept = arena_alloc(&types->arena, 1, sizeof *kept);
        *kept = type;
        vec_push(&types->types, kept);
    }
    return id;
}

static TypeId make_pointer(Types *types, TypeId target, const char *own_name, char sign) {
    StrBuf name = {0};
    const Type *pointed = types_get(types, target);
    if (own_name)
        strbuf_add_text(&name, own_name);
    else
        strbuf_printf(&name, "%.*s%s%c", LONGEST_MADE_NAME, pointed->name,
                      str_ends(str_from(pointed->name), "*") ? "" : " ", sign);
    return intern(types, (Type){.kind = TYPE_POINTER, .size = POINTER_SIZE, .target = target}, &name, target);
}

TypeId types_pointer_to(Types *types, TypeId target) {
    return make_pointer(types, target, NULL, '*');
}

static uint64_t dimension_length(Dwarf_Die *subrange) {
    return die_number(subrange, DW_AT_count, die_number(subrange, DW_AT_upper_bound, UINT64_MAX) + 1);
}

static TypeId make_array(Types *types, Dwarf_Die *die, TypeId element) {
    uint64_t lengths[MOST_DIMENSIONS];
    size_t count = 0;
    Dwarf_Die child;
    for (bool more = dwarf_child(die, &child) == 0; more && count < COUNT_OF(lengths); more = die_next(&child))
        if (dwarf_tag(&child) == DW_TAG_subrange_type)
            lengths[count++] = dimension_length(&child);
    const char *element_name = types_get(types, element)->name;
    for (size_t first = count; first-- > 0;) {
        Type array = {.kind = TYPE_ARRAY, .target = element};
        if (__builtin_mul_overflow(lengths[first], types_get(types, element)->size, &array.size))
            return NO_TYPE;
        StrBuf name = {0};
        strbuf_printf(&name, "%.*s", LONGEST_MADE_NAME, element_name);
        for (size_t i = first; i < count; i++)
            strbuf_printf(&name, "[%.0llu]", (unsigned long long)lengths[i]);
        element = intern(types, array, &name, element);
    }
    return element;
}

// An unnamed type goes by the name of its typedef, if it was reached through one.
static StrBuf qualified_name(DebugIndex *index, Dwarf_Die *die, Dwarf_Die *alias) {
    StrBuf name = {0};
    Dwarf_Die *named = !dwarf_diename(die) && alias ? alias : die;
    debug_index_add_scope(index, named, &name);
    strbuf_add_text(&name, dwarf_diename(named) ? dwarf_diename(named) : "(anonymous)");
    return name;
}

// DWARF 2 gives a member's offset as an expression that adds it. Any other expression, as of a virtual base, has no
// fixed value: the result is then beyond every type.
static uint64_t member_offset(Dwarf_Die *member) {
    Dwarf_Attribute location;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(member, DW_AT_data_member_location, &location))
        return 0;
    if (dwarf_hasform(&location, DW_FORM_block1) && dwarf_getlocation(&location, &operations, &count) == 0)
        return count == 1 && operations->atom == DW_OP_plus_uconst ? operations->number : UINT64_MAX;
    return die_number(member, DW_AT_data_member_location, UINT64_MAX);
}

// Units may give one name to different records. Versions of DWARF disagree on the offset of a bit-field.
static uint64_t member_hash(Dwarf_Die *member) {
    Str name = str_from(dwarf_diename(member));
    return hash_mix(name.len ? hash_bytes(name.ptr, name.len) : 0,
                    dwarf_hasattr(member, DW_AT_bit_size) ? 0 : member_offset(member));
}

static TypeId make_record(Types *types, DebugIndex *index, Dwarf_Die *die, Dwarf_Die *alias) {
    Type record = {.kind = dwarf_hasattr(die, DW_AT_declaration) ? TYPE_DECLARED : TYPE_RECORD,
                   .size = die_number(die, DW_AT_byte_size, 0),
                   .overlays = dwarf_tag(die) == DW_TAG_union_type,
                   .index = index,
                   .die = *die};
    uint64_t detail = record.kind == TYPE_DECLARED ? (uintptr_t)index : 0;
    Dwarf_Die child;
    for (bool more = dwarf_child(die, &child) == 0; more; more = die_next(&child)) {
        record.overlays = record.overlays || dwarf_tag(&child) == DW_TAG_variant_part;
        if (dwarf_tag(&child) == DW_TAG_member && !dwarf_hasattr(&child, DW_AT_declaration))
            detail = hash_mix(detail, member_hash(&child));
    }
    StrBuf name = qualified_name(index, die, alias);
    return intern(types, record, &name, detail);
}

static TypeId make_scalar(Types *types, DebugIndex *index, Dwarf_Die *die, Dwarf_Die *alias) {
    StrBuf name = qualified_name(index, die, alias);
    return intern(types, (Type){.kind = TYPE_SCALAR, .size = die_number(die, DW_AT_byte_size, 0)}, &name, 0);
}

static TypeId make_named(Types *types, Type type, const char *text) {
    StrBuf name = {0};
    strbuf_add_text(&name, text);
    return intern(types, type, &name, 0);
}

// One to a member function also holds what to add to `this`.
static TypeId make_member_pointer(Types *types, Dwarf_Die *die) {
    Dwarf_Die target;
    bool to_function = die_follow(die, DW_AT_type, &target) && dwarf_peel_type(&target, &target) == 0 &&
                       dwarf_tag(&target) == DW_TAG_subroutine_type;
    Type pointer = {.kind = TYPE_SCALAR, .size = to_function ? 2 * POINTER_SIZE : POINTER_SIZE};
    return make_named(types, pointer, "(pointer to member)");
}

static TypeId read_referred(Types *types, DebugIndex *index, Dwarf_Die *die, Dwarf_Die *alias, unsigned depth);

static TypeId read_type(Types *types, DebugIndex *index, Dwarf_Die *die, Dwarf_Die *alias, unsigned depth) {
    switch (dwarf_tag(die)) {
    case DW_TAG_typedef:
        return read_referred(types, index, die, die, depth);
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
        return read_referred(types, index, die, alias, depth);
    case DW_TAG_pointer_type:
        return make_pointer(types, read_referred(types, index, die, NULL, depth), dwarf_diename(die), '*');
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return make_pointer(types, read_referred(types, index, die, NULL, depth), NULL, '&');
    case DW_TAG_array_type:
        return make_array(types, die, types_complete(types, read_referred(types, index, die, NULL, depth)));
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        return make_record(types, index, die, alias);
    case DW_TAG_base_type:
    case DW_TAG_enumeration_type:
        return make_scalar(types, index, die, alias);
    case DW_TAG_subroutine_type:
        return make_named(types, (Type){.kind = TYPE_VOID}, "(function)");
    case DW_TAG_ptr_to_member_type:
        return make_member_pointer(types, die);
    case DW_TAG_unspecified_type:
        return str_is(str_from(dwarf_diename(die)), "decltype(nullptr)")
                   ? make_named(types, (Type){.kind = TYPE_SCALAR, .size = POINTER_SIZE}, "std::nullptr_t")
                   : NO_TYPE;
    default:
        return NO_TYPE;
    }
}

static TypeId read_referred(Types *types, DebugIndex *index, Dwarf_Die *die, Dwarf_Die *alias, unsigned depth) {
    Dwarf_Die type, in_type_unit;
    if (depth > DEEPEST_TYPE || !die_follow(die, DW_AT_type, &type))
        return NO_TYPE;
    if (dwarf_hasattr(&type, DW_AT_signature) && die_follow(&type, DW_AT_signature, &in_type_unit))
        type = in_type_unit;
    TypeId id = idmap_get(&types->of_die, (uintptr_t)type.addr);
    if (id == NO_ID) {
        id = read_type(types, index, &type, alias, depth + 1);
        idmap_set(&types->of_die, (uintptr_t)type.addr, id);
    }
    return id;
}

TypeId types_of(Types *types, DebugIndex *index, Dwarf_Die *die) {
    return read_referred(types, index, die, NULL, 0);
}

TypeId types_complete(Types *types, TypeId id) {
    if (types_get(types, id)->kind != TYPE_DECLARED)
        return id;
    Type *type = types->types.items[id - 1];
    if (!type->is_read) {
        Dwarf_Die definition;
        bool found = debug_index_definition(type->index, &type->die, &definition);
        type->completed = found ? make_record(types, type->index, &definition, NULL) : id;
        type->is_read = true;
    }
    return type->completed;
}

// DWARF 4 counts a bit-field's place from the top of its storage unit; DWARF 5, from the start of the record.
static void place_bit_field(Dwarf_Die *die, Member *member) {
    uint64_t unit_end = (member->offset + die_number(die, DW_AT_byte_size, member->size)) * 8;
    uint64_t first = unit_end - die_number(die, DW_AT_bit_offset, 0) - member->bits;
    first = die_number(die, DW_AT_data_bit_offset, first);
    member->offset = first / 8;
    member->size = (first % 8 + member->bits + 7) / 8;
}

// Rust calls the fields of a tuple __0, __1 and so on.
static Str member_name(Dwarf_Die *die) {
    Str name = str_from(dwarf_diename(die)), digits = name;
    uint64_t position;
    return str_eat(&digits, "__") && str_to_u64(digits, 10, &position) ? digits : name;
}

// A static member is a declaration.
static void add_member(Types *types, const Type *record, Dwarf_Die *die, MemberKind kind, MemberList *list) {
    if (dwarf_hasattr(die, DW_AT_declaration) || member_offset(die) > record->size)
        return;
    Member member = {.kind = kind,
                     .name = kind == MEMBER_TAG ? "<tag>" : types_keep(types, member_name(die)),
                     .type = types_complete(types, types_of(types, record->index, die)),
                     .offset = member_offset(die),
                     .bits = (uint32_t)die_number(die, DW_AT_bit_size, 0)};
    member.size = types_get(types, member.type)->size;
    if (member.bits)
        place_bit_field(die, &member);
    if (member.offset <= record->size)
        vec_push(list, member);
}

static void add_variants(Types *types, const Type *record, Dwarf_Die *part, MemberList *list) {
    Dwarf_Die child, member;
    for (bool more = dwarf_child(part, &child) == 0; more; more = die_next(&child)) {
        if (dwarf_tag(&child) == DW_TAG_member)
            add_member(types, record, &child, MEMBER_TAG, list);
        else if (dwarf_tag(&child) == DW_TAG_variant && dwarf_child(&child, &member) == 0)
            add_member(types, record, &member, MEMBER_VARIANT, list);
    }
}

static void read_members(Types *types, TypeId id, Type *record, MemberList *list) {
    // The nodes of libstdc++'s containers keep their value in a buffer of bytes.
    TypeId buffered = str_starts(str_from(record->name), "__gnu_cxx::__aligned_") ? types_argument(types, id) : NO_TYPE;
    if (buffered != NO_TYPE) {
        vec_push(list, (Member){MEMBER_FIELD, "", buffered, 0, types_get(types, buffered)->size, 0});
        return;
    }
    Dwarf_Die child;
    for (bool more = dwarf_child(&record->die, &child) == 0; more; more = die_next(&child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_member || tag == DW_TAG_inheritance)
            add_member(types, record, &child, tag == DW_TAG_member ? MEMBER_FIELD : MEMBER_BASE, list);
        else if (tag == DW_TAG_variant_part)
            add_variants(types, record, &child, list);
    }
}

// The arguments point into one list, so members at one offset keep the order of the source.
static int compare_members(const void *left, const void *right) {
    const Member *a = *(const Member *const *)left, *b = *(const Member *const *)right;
    return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a, b);
}

// A member whose type is only declared is no hole: it is taken to reach up to the next.
static void size_declared(const Types *types, const Type *record, Member *members, size_t count) {
    uint64_t filled = 0;
    for (size_t i = 0; i < count; i++) {
        Member *member = &members[i];
        if (types_get(types, member->type)->kind == TYPE_DECLARED && !member->size && member->offset >= filled)
            member->size = (i + 1 < count && !record->overlays ? member[1].offset : record->size) - member->offset;
        filled = record->overlays ? 0 : MAX(filled, member->offset + member->size);
    }
}

static Members keep_sorted(Types *types, const Type *record, const MemberList *list) {
    VEC(const Member *) order = {0};
    for (size_t i = 0; i < list->count; i++)
        vec_push(&order, &list->items[i]);
    vec_sort(&order, compare_members);
    Member *kept = arena_alloc(&types->arena, list->count, sizeof *kept);
    for (size_t i = 0; i < order.count; i++)
        kept[i] = *order.items[i];
    vec_free(&order);
    size_declared(types, record, kept, list->count);
    return (Members){kept, list->count};
}

Members types_members(Types *types, TypeId id) {
    if (types_get(types, id)->kind != TYPE_RECORD)
        return (Members){0};
    Type *record = types->types.items[id - 1];
    if (!record->is_read) {
        MemberList list = {0};
        read_members(types, id, record, &list);
        record->members = keep_sorted(types, record, &list);
        record->is_read = true;
        vec_free(&list);
    }
    return record->members;
}

static bool inherits_virtually(Types *types, TypeId id, unsigned *bases) {
    const Type *record = types_get(types, id);
    Dwarf_Die die = record->die, child;
    for (bool more = record->kind == TYPE_RECORD && dwarf_child(&die, &child) == 0; more; more = die_next(&child)) {
        if (dwarf_tag(&child) != DW_TAG_inheritance || ++*bases > MOST_BASES)
            continue;
        if (die_number(&child, DW_AT_virtuality, DW_VIRTUALITY_none) != DW_VIRTUALITY_none ||
            inherits_virtually(types, types_complete(types, types_of(types, record->index, &child)), bases))
            return true;
    }
    return false;
}

bool types_has_virtual_bases(Types *types, TypeId id) {
    unsigned bases = 0;
    return inherits_virtually(types, id, &bases);
}

TypeId types_argument(Types *types, TypeId id) {
    const Type *record = types_get(types, id);
    Dwarf_Die die = record->die, child;
    for (bool more = record->kind == TYPE_RECORD && dwarf_child(&die, &child) == 0; more; more = die_next(&child))
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter)
            return types_complete(types, types_of(types, record->index, &child));
    return NO_TYPE;
}

void types_free(Types *types) {
    strpool_free(&types->names);
    arena_free(&types->arena);
    vec_free(&types->types);
    idmap_free(&types->of_die);
    idmap_free(&types->of_shape);
}
