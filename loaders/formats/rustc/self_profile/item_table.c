#include "loaders/formats/rustc/self_profile/item_table.h"

#include "loaders/formats/rustc/self_profile/crate_source.h"

#include <ctype.h>

#define MACRO_NAME_LIMIT 60
#define MENTION_LIMIT 16
#define AMBIGUOUS (NO_ID - 1)

typedef enum {
    SPELT_PATH,     // By the front end.
    SPELT_INSTANCE, // By LLVM.
    SPELT_MACRO
} SpeltBy;

typedef struct {
    SpeltBy by;
    StrId text, span;
    bool is_body, is_type, is_instance;
    int64_t checked_at; // Items are checked in the order of the expanded source. 0 if this one was not.
    uint32_t item;      // NO_ID until it is resolved.
} Spelling;

struct ItemTable {
    RustBuild *build;
    StrPool texts;
    StrId crate;
    VEC(Spelling) spellings;
    IdMap known; // From a text and a span.
    uint32_t checking_thread;
    bool order_is_lost; // Several threads checked items.
    DefinitionVec source;
    StrBuf scratch;
    InstanceName instance;

    // These serve resolving. Keys are from key_of.
    ItemVec *items;
    IdMap item_of_name;
    IdMap definitions; // From a scope, a type and a name.
    IdMap members;     // From a type, a trait and a member's name (which a derive leaves out) to its item.
    IdMap expanded;    // Derive macros by plain_key, to their names.
};

// What the compiler's own derives generate.
static const struct {
    const char *method, *derive;
} BUILT_IN[] = {
    {"fmt", "Debug"}, {"clone", "Clone"},    {"eq", "PartialEq"}, {"cmp", "Ord"}, {"partial_cmp", "PartialOrd"},
    {"hash", "Hash"}, {"default", "Default"}};

static Str text_of(const ItemTable *table, StrId id) {
    return strpool_str(&table->texts, id);
}

static uint64_t key_of(Str first, Str second, Str third) {
    return hash_mix(hash_mix(hash_bytes(first.ptr, first.len), hash_bytes(second.ptr, second.len)),
                    hash_bytes(third.ptr, third.len));
}

// The same for `IntoBytes` and `into_bytes`.
static uint64_t plain_key(Str name) {
    uint64_t hash = 0;
    for (size_t i = 0; i < name.len; i++)
        hash = name.ptr[i] == '_' ? hash : hash_mix(hash, (uint64_t)tolower((unsigned char)name.ptr[i]));
    return hash;
}

// A key that is given two values has none.
static void set_if_sole(IdMap *map, uint64_t key, uint32_t value) {
    if (idmap_intern(map, key, value) != value)
        idmap_set(map, key, AMBIGUOUS);
}

static uint32_t get_sole(const IdMap *map, uint64_t key) {
    uint32_t value = idmap_get(map, key);
    return value == AMBIGUOUS ? NO_ID : value;
}

ItemTable *item_table_new(RustBuild *build, Str crate_name, const char *root_file) {
    ItemTable *table = memory_zeroed(1, sizeof *table);
    table->build = build;
    table->crate = strpool_add(&table->texts, crate_name);
    table->checking_thread = NO_ID;
    if (root_file)
        table->source = crate_source_scan(&table->texts, crate_name, root_file);
    return table;
}

static SpellingId add_spelling(ItemTable *table, SpeltBy by, Str text, Str span) {
    Spelling spelling = {by, strpool_add(&table->texts, text), strpool_add(&table->texts, span), .item = NO_ID};
    uint64_t key = hash_pair(spelling.text, by == SPELT_INSTANCE ? NO_ID : spelling.span);
    SpellingId id = idmap_intern(&table->known, key, (uint32_t)table->spellings.count);
    if (id == table->spellings.count)
        vec_push(&table->spellings, spelling);
    return id;
}

SpellingId item_table_add_key(ItemTable *table, Str key, KeyMeaning *meaning) {
    *meaning = spelling_read_key(key, text_of(table, table->crate), &table->scratch);
    return *meaning ? add_spelling(table, SPELT_PATH, strbuf_str(&table->scratch), STR("")) : NO_ID;
}

SpellingId item_table_add_instance(ItemTable *table, Str argument, bool is_respelt) {
    if (!spelling_is_instance(argument))
        return NO_ID;
    SpellingId id = add_spelling(table, SPELT_INSTANCE, argument, STR(""));
    table->spellings.items[id].is_instance |= !is_respelt;
    return id;
}

SpellingId item_table_add_expansion(ItemTable *table, Str macro, Str span) {
    return macro.len && span.len ? add_spelling(table, SPELT_MACRO, str_slice(macro, 0, MACRO_NAME_LIMIT), span)
                                 : NO_ID;
}

void item_table_observe(ItemTable *table, SpellingId id, Str query, uint32_t thread, int64_t start) {
    Spelling *spelling = &table->spellings.items[id];
    spelling->is_body |= str_is(query, "typeck") || str_is(query, "mir_borrowck");
    spelling->is_type |= str_is(query, "adt_def");
    if (str_is(query, "check_well_formed")) {
        spelling->checked_at = spelling->checked_at ? MIN(spelling->checked_at, start + 1) : start + 1;
        table->order_is_lost |= table->checking_thread != NO_ID && table->checking_thread != thread;
        table->checking_thread = thread;
    }
}

static Spelling *find_path(const ItemTable *table, Str path) {
    SpellingId id = idmap_get(&table->known, hash_pair(strpool_find(&table->texts, path), 0));
    return id == NO_ID ? NULL : &table->spellings.items[id];
}

static const Definition *find_definition(const ItemTable *table, Str scope, Str self_type, Str name) {
    uint32_t id = get_sole(&table->definitions, key_of(scope, self_type, name));
    return id == NO_ID ? NULL : &table->source.items[id];
}

// `definition` may be NULL.
PRINTF_LIKE(4, 5)
static uint32_t add_item(ItemTable *table, ItemKind kind, const Definition *definition, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    strbuf_truncate(&table->scratch, 0);
    strbuf_vprintf(&table->scratch, format, arguments);
    va_end(arguments);
    Item item = {.name = build_string(table->build, strbuf_str(&table->scratch)), .kind = kind};
    if (definition) {
        item.file = build_string(table->build, text_of(table, definition->file));
        item.line = definition->line;
    }
    uint32_t id = idmap_intern(&table->item_of_name, item.name, (uint32_t)table->items->count);
    if (id == table->items->count)
        vec_push(table->items, item);
    return id;
}

static uint32_t add_member(ItemTable *table, ItemKind kind, const Definition *definition, Str type, Str trait,
                           Str name) {
    if (!trait.len)
        return add_item(table, kind, definition, "%.*s::%.*s", STR_ARG(type), STR_ARG(name));
    return add_item(table, kind, definition, "<%.*s as %.*s>::%.*s", STR_ARG(type), STR_ARG(trait), STR_ARG(name));
}

static uint32_t add_derive(ItemTable *table, const Definition *definition, Str module, Str type, Str derive) {
    return add_item(table, ITEM_DERIVE, definition, "#[derive(%.*s)] %.*s::%.*s", STR_ARG(derive), STR_ARG(module),
                    STR_ARG(type));
}

static ItemKind kind_of_body(Str path) {
    Str name = spelling_last_segment(path);
    for (size_t i = 0; i < name.len; i++)
        if (islower((unsigned char)name.ptr[i]))
            return ITEM_FUNCTION;
    return ITEM_CONSTANT;
}

static bool is_unnamed_constant(Str path) {
    Str name = spelling_last_segment(path);
    return str_is(name, "_") || str_starts(name, "_#");
}

static bool is_impl(Str path) {
    return str_starts(spelling_last_segment(path), "{impl#");
}

// The outermost function, constant or type that holds the path or is it; or a derive's impl. NULL if there is none.
static Spelling *find_holder(const ItemTable *table, Str path) {
    Spelling *holder = NULL;
    for (; path.len; path = spelling_parent(path)) {
        Spelling *spelling = find_path(table, path);
        bool derived = spelling && spelling->item != NO_ID && table->items->items[spelling->item].kind == ITEM_DERIVE;
        if (derived || (spelling && (spelling->is_type || (spelling->is_body && !is_unnamed_constant(path)))))
            holder = spelling;
    }
    return holder;
}

// `app::_#1::{impl#0}::deserialize` is the member of a block, the unnamed constant or else the impl, in a module.
typedef struct {
    Spelling *spelling, *block;
    Str module, name;
    uint64_t impl_number;
    bool is_wrapped; // In an unnamed constant, as derive macros do.
} ImplMember;

typedef VEC(ImplMember) ImplMemberVec;

static ImplMemberVec list_members(const ItemTable *table) {
    ImplMemberVec members = {0};
    for (size_t i = 0; i < table->spellings.count; i++) {
        Spelling *spelling = &table->spellings.items[i];
        Str path = text_of(table, spelling->text), block = spelling_parent(path);
        if (spelling->by != SPELT_PATH || !is_impl(block) || find_holder(table, path) != spelling)
            continue;
        ImplMember member = {.spelling = spelling, .name = spelling_last_segment(path)};
        Str number = str_skip(spelling_last_segment(block), strlen("{impl#"));
        str_to_u64(str_cut(&number, '}'), 10, &member.impl_number);
        member.is_wrapped = is_unnamed_constant(spelling_parent(block));
        block = member.is_wrapped ? spelling_parent(block) : block;
        member.block = find_path(table, block);
        member.module = spelling_parent(block);
        vec_push(&members, member);
    }
    return members;
}

static int compare_checks(const void *left, const void *right) {
    return COMPARE(((const Spelling *)left)->checked_at, ((const Spelling *)right)->checked_at);
}

// Maps the path of each item that was checked to that of the last type before it in its module.
static IdMap find_preceding_types(const ItemTable *table) {
    VEC(Spelling) checked = {0};
    for (size_t i = 0; i < table->spellings.count && !table->order_is_lost; i++)
        if (table->spellings.items[i].checked_at)
            vec_push(&checked, table->spellings.items[i]);
    vec_sort(&checked, compare_checks);
    IdMap preceding = {0}, last_of_module = {0};
    for (const Spelling *spelling = checked.items; spelling < vec_end(&checked); spelling++) {
        Str module = spelling_parent(text_of(table, spelling->text));
        uint64_t key = hash_bytes(module.ptr, module.len);
        if (spelling->is_type)
            idmap_set(&last_of_module, key, spelling->text);
        else if (idmap_get(&last_of_module, key) != NO_ID)
            idmap_set(&preceding, spelling->text, idmap_get(&last_of_module, key));
    }
    idmap_free(&last_of_module);
    vec_free(&checked);
    return preceding;
}

// The derive that generates a method of that name: one of the compiler's, or a macro that is named like it.
static Str derive_of_method(const ItemTable *table, Str method) {
    for (size_t i = 0; i < COUNT_OF(BUILT_IN); i++)
        if (str_is(method, BUILT_IN[i].method))
            return str_from(BUILT_IN[i].derive);
    uint32_t name = idmap_get(&table->expanded, plain_key(method));
    return name == NO_ID ? STR("") : text_of(table, name);
}

static int compare_blocks(const void *left, const void *right) {
    const Spelling *a = ((const ImplMember *)left)->block, *b = ((const ImplMember *)right)->block;
    return COMPARE(a ? a->checked_at : 0, b ? b->checked_at : 0);
}

// What a derive generates comes straight after its type, so it is the first impl there with the derive's method. The
// source must show the derive, unless the impl is wrapped as only a macro would.
static void resolve_derives(ItemTable *table, ImplMemberVec *members) {
    IdMap preceding = find_preceding_types(table);
    vec_sort(members, compare_blocks);
    for (const ImplMember *member = members->items; member < vec_end(members); member++) {
        uint32_t type_path = member->block ? idmap_get(&preceding, member->block->text) : NO_ID;
        Str derive = derive_of_method(table, member->name);
        if (type_path == NO_ID || !derive.len)
            continue;
        Str type = spelling_last_segment(text_of(table, type_path));
        const Definition *definition = find_definition(table, member->module, type, derive);
        uint64_t key = key_of(text_of(table, type_path), derive, STR(""));
        if ((definition || member->is_wrapped) && idmap_get(&table->members, key) == NO_ID) {
            member->spelling->item = member->block->item = add_derive(table, definition, member->module, type, derive);
            idmap_set(&table->members, key, member->block->item);
        }
    }
    idmap_free(&preceding);
}

static int compare_impl_numbers(const void *left, const void *right) {
    return COMPARE(((const ImplMember *)left)->impl_number, ((const ImplMember *)right)->impl_number);
}

static void name_from_source(ItemTable *table, const ImplMember *member, const Definition *definition) {
    Str type = text_of(table, definition->self_type), trait = text_of(table, definition->trait_name);
    char *path = memory_printf("%.*s::%.*s", STR_ARG(member->module), STR_ARG(type));
    Str shown = find_path(table, str_from(path)) || !trait.len ? str_from(path) : type;
    uint32_t item = add_member(table, kind_of_body(member->name), definition, shown, trait, member->name);
    member->spelling->item = item;
    set_if_sole(&table->members, key_of(type, trait, member->name), item);
    set_if_sole(&table->members, key_of(shown, trait, member->name), item);
    free(path);
}

static uint64_t group_of(const ImplMember *member) {
    return key_of(member->module, member->name, STR(""));
}

static bool is_open(const ImplMember *member) {
    return member->spelling->item == NO_ID && !(member->block && member->block->item != NO_ID);
}

// Impls are numbered in the order of the source. So where a module's source has as many members of one name as were
// compiled, they pair off in order.
static void resolve_from_source(ItemTable *table, ImplMemberVec *members) {
    IdMap next = {0}, surplus = {0};
    uint32_t *following = ids_new(table->source.count);
    const uint32_t even = NO_ID / 2;
    for (uint32_t i = (uint32_t)table->source.count; i-- > 0;) {
        const Definition *definition = &table->source.items[i];
        uint64_t group = key_of(text_of(table, definition->scope), text_of(table, definition->name), STR(""));
        if (definition->in_impl) {
            following[i] = idmap_get(&next, group);
            idmap_set(&next, group, i);
            idmap_set(&surplus, group, idmap_intern(&surplus, group, even) + 1);
        }
    }
    vec_sort(members, compare_impl_numbers);
    const ImplMember *end = vec_end(members);
    for (const ImplMember *member = members->items; member < end; member++)
        if (is_open(member) && !member->is_wrapped)
            idmap_set(&surplus, group_of(member), idmap_intern(&surplus, group_of(member), even) - 1);
    for (const ImplMember *member = members->items; member < end; member++) {
        if (!is_open(member) || member->is_wrapped || idmap_get(&surplus, group_of(member)) != even)
            continue;
        uint32_t id = idmap_get(&next, group_of(member));
        name_from_source(table, member, &table->source.items[id]);
        if (following[id] != NO_ID)
            idmap_set(&next, group_of(member), following[id]);
    }
    free(following);
    idmap_free(&next);
    idmap_free(&surplus);
}

static bool is_local(const ItemTable *table, Str path) {
    return str_equal(str_cut(&path, ':'), text_of(table, table->crate));
}

// The parts of table->instance. The older mangling spells an inherent method as a plain path.
typedef struct {
    Str type, trait, name;
} MethodName;

static MethodName read_method(ItemTable *table, Str text) {
    spelling_read_instance(text, &table->instance);
    MethodName method = {strbuf_str(&table->instance.self_type),
                         spelling_last_segment(strbuf_str(&table->instance.trait_path)),
                         strbuf_str(&table->instance.path)};
    const Spelling *holder = method.type.len ? NULL : find_holder(table, method.name);
    if (holder && holder->is_type && str_equal(text_of(table, holder->text), spelling_parent(method.name)))
        return (MethodName){.type = spelling_parent(method.name), .name = spelling_last_segment(method.name)};
    return method;
}

static uint32_t find_member(const ItemTable *table, MethodName method) {
    uint64_t keys[] = {key_of(method.type, method.trait, STR("")), key_of(method.type, method.trait, method.name),
                       key_of(spelling_last_segment(method.type), method.trait, method.name)};
    uint32_t item = NO_ID;
    for (size_t i = 0; i < COUNT_OF(keys) && item == NO_ID; i++)
        item = get_sole(&table->members, keys[i]);
    return item;
}

// Where a module has one member of a name left, and LLVM has one such method of that module's types, they are the same.
static void resolve_from_llvm(ItemTable *table, const ImplMemberVec *members) {
    IdMap sole_member = {0}, sole_method = {0}, example = {0};
    for (uint32_t i = 0; i < members->count; i++)
        if (is_open(&members->items[i]))
            set_if_sole(&sole_member, group_of(&members->items[i]), i);
    for (uint32_t i = 0; i < table->spellings.count; i++) {
        const Spelling *spelling = &table->spellings.items[i];
        MethodName method =
            spelling->by == SPELT_INSTANCE ? read_method(table, text_of(table, spelling->text)) : (MethodName){0};
        if (method.type.len && is_local(table, method.type) && find_member(table, method) == NO_ID)
            set_if_sole(&sole_method, key_of(spelling_parent(method.type), method.name, STR("")),
                        idmap_intern(&example, key_of(method.type, method.trait, method.name), i));
    }
    for (const ImplMember *member = members->items; member < vec_end(members); member++) {
        uint32_t instance = get_sole(&sole_method, group_of(member));
        if (!is_open(member) || instance == NO_ID || get_sole(&sole_member, group_of(member)) == NO_ID)
            continue;
        MethodName method = read_method(table, text_of(table, table->spellings.items[instance].text));
        member->spelling->item = add_member(table, ITEM_FUNCTION, NULL, method.type, method.trait, method.name);
    }
    idmap_free(&sole_member);
    idmap_free(&sole_method);
    idmap_free(&example);
}

static uint32_t item_of_path(ItemTable *table, Str path) {
    const Spelling *holder = find_holder(table, path);
    if (holder && holder->item != NO_ID)
        return holder->item;
    path = holder ? text_of(table, holder->text) : path;
    ItemKind kind = holder && holder->is_body ? kind_of_body(path) : ITEM_OTHER;
    return add_item(table, kind, find_definition(table, spelling_parent(path), STR(""), spelling_last_segment(path)),
                    "%.*s", STR_ARG(path));
}

static uint32_t item_of_body(ItemTable *table, Str path) {
    const Spelling *holder = find_holder(table, path);
    return holder && holder->is_body ? item_of_path(table, path) : NO_ID;
}

// The crate's own function at the start of the text, or NO_ID.
static uint32_t item_of_function(ItemTable *table, Str text) {
    MethodName method = read_method(table, text);
    if (!method.type.len)
        return item_of_body(table, method.name);
    uint32_t item = item_of_body(table, method.type);
    item = item != NO_ID ? item : find_member(table, method);
    bool local_trait = is_local(table, strbuf_str(&table->instance.trait_path));
    if (item == NO_ID && local_trait) {
        char *provided = memory_printf("%s::%.*s", strbuf_text(&table->instance.trait_path), STR_ARG(method.name));
        item = item_of_body(table, str_from(provided));
        free(provided);
    }
    if (item == NO_ID && (local_trait || is_local(table, method.type)))
        item = add_member(table, ITEM_FUNCTION, NULL, method.type, method.trait, method.name);
    return item;
}

// A library's generic function that is instantiated with a closure or a type from inside one of the crate's functions
// exists only for that function, which therefore pays for it.
static uint32_t item_of_instance(ItemTable *table, Str text) {
    uint32_t item = item_of_function(table, text);
    if (item != NO_ID)
        return item;
    Str rest = text, crate = text_of(table, table->crate);
    Str mention;
    for (int i = 0; i < MENTION_LIMIT && item == NO_ID && (mention = spelling_next_mention(&rest, crate)).len; i++)
        item = item_of_function(table, mention);
    if (item != NO_ID)
        return item;
    MethodName method = read_method(table, text);
    if (method.type.len)
        return add_member(table, ITEM_GENERIC, NULL, method.type, method.trait, method.name);
    return add_item(table, is_local(table, method.name) ? ITEM_FUNCTION : ITEM_GENERIC, NULL, "%.*s",
                    STR_ARG(method.name.len ? method.name : text));
}

// `Deserialize` for `#[derive(serde::Deserialize)]`; empty for another kind of macro.
static Str derive_name(Str macro) {
    return str_eat(&macro, "#[derive(") && str_eat_suffix(&macro, ")]") ? spelling_last_segment(macro) : STR("");
}

static uint64_t site_of(Str file, uint64_t line, Str derive) {
    return hash_mix(key_of(file, derive, STR("")), line);
}

// A span is `src/main.rs:2:20: 2:31`.
static uint32_t item_of_expansion(ItemTable *table, const Spelling *spelling) {
    Str macro = text_of(table, spelling->text), span = text_of(table, spelling->span), derive = derive_name(macro);
    Str start = str_slice(span, 0, str_find(span, ": ")), place = str_slice(start, 0, str_find_last_char(start, ':'));
    Str file = str_slice(place, 0, str_find_last_char(place, ':'));
    uint64_t line = 0;
    str_to_u64(str_skip(place, file.len + 1), 10, &line);
    uint32_t id = get_sole(&table->definitions, site_of(file, line, derive));
    if (id != NO_ID) {
        const Definition *definition = &table->source.items[id];
        return add_derive(table, definition, text_of(table, definition->scope), text_of(table, definition->self_type),
                          derive);
    }
    Definition site = {.file = strpool_add(&table->texts, file), .line = (uint32_t)line};
    return add_item(table, derive.len ? ITEM_DERIVE : ITEM_MACRO, &site, "%.*s at %.*s", STR_ARG(macro),
                    STR_ARG(place));
}

static void index_source(ItemTable *table) {
    for (uint32_t i = 0; i < table->source.count; i++) {
        const Definition *definition = &table->source.items[i];
        Str name = text_of(table, definition->name);
        set_if_sole(&table->definitions,
                    key_of(text_of(table, definition->scope), text_of(table, definition->self_type), name), i);
        if (definition->kind == DEFINITION_DERIVE)
            set_if_sole(&table->definitions, site_of(text_of(table, definition->file), definition->line, name), i);
    }
    for (size_t i = 0; i < table->spellings.count; i++) {
        Str derive = derive_name(text_of(table, table->spellings.items[i].text));
        if (derive.len)
            idmap_set(&table->expanded, plain_key(derive), strpool_add(&table->texts, derive));
    }
}

static void table_free(ItemTable *table) {
    strpool_free(&table->texts);
    vec_free(&table->spellings);
    vec_free(&table->source);
    strbuf_free(&table->scratch);
    spelling_free_instance(&table->instance);
    IdMap *maps[] = {&table->known, &table->item_of_name, &table->definitions, &table->members, &table->expanded};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        idmap_free(maps[i]);
    free(table);
}

uint32_t *item_table_resolve(ItemTable *table, ItemVec *items) {
    table->items = items;
    index_source(table);
    ImplMemberVec members = list_members(table);
    resolve_derives(table, &members);
    resolve_from_source(table, &members);
    resolve_from_llvm(table, &members);
    vec_free(&members);
    uint32_t *places = ids_new(table->spellings.count);
    for (size_t i = 0; i < table->spellings.count; i++) {
        const Spelling *spelling = &table->spellings.items[i];
        Str text = text_of(table, spelling->text);
        if (spelling->by == SPELT_PATH)
            places[i] = item_of_path(table, text);
        else if (spelling->by == SPELT_INSTANCE)
            places[i] = item_of_instance(table, text);
        else
            places[i] = item_of_expansion(table, spelling);
        if (spelling->is_instance)
            items->items[places[i]].instances++;
    }
    table_free(table);
    return places;
}
