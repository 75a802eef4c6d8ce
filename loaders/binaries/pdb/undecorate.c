#include "loaders/binaries/pdb/undecorate.h"

#define MOST_SCOPES 32
#define REMEMBERED_NAMES 10

typedef struct {
    Str parts[MOST_SCOPES]; // Innermost first.
    size_t count;
    Str remembered[REMEMBERED_NAMES]; // A digit stands for one of the first ten names.
    size_t remembered_count;
} QualifiedName;

static const struct {
    const char *code, *name;
} OPERATORS[] = {
    {"?2", "operator new"},
    {"?3", "operator delete"},
    {"?4", "operator="},
    {"?5", "operator>>"},
    {"?6", "operator<<"},
    {"?8", "operator=="},
    {"?9", "operator!="},
    {"?A", "operator[]"},
    {"?M", "operator<"},
    {"?R", "operator()"},
    {"?_E", "`vector deleting destructor'"},
    {"?_G", "`scalar deleting destructor'"},
    {"?_U", "operator new[]"},
    {"?_V", "operator delete[]"},
};

static void take_operator(Str *rest, QualifiedName *name) {
    for (size_t i = 0; i < COUNT_OF(OPERATORS) && !name->count; i++)
        if (str_eat(rest, OPERATORS[i].code))
            name->parts[name->count++] = str_from(OPERATORS[i].name);
}

static bool take_part(Str *rest, QualifiedName *name) {
    if (!rest->len || name->count == MOST_SCOPES)
        return false;
    size_t digit = (size_t)(rest->ptr[0] - '0');
    if (digit < REMEMBERED_NAMES) {
        *rest = str_skip(*rest, 1);
        name->parts[name->count++] = name->remembered[digit];
        return digit < name->remembered_count;
    }
    Str part = str_cut(rest, '@');
    if (str_starts(part, "?A0x"))
        part = STR("`anonymous namespace'");
    if (name->remembered_count < REMEMBERED_NAMES)
        name->remembered[name->remembered_count++] = part;
    name->parts[name->count++] = part;
    return !str_starts(part, "?");
}

bool undecorate_cpp(Str symbol, StrBuf *out) {
    if (!str_eat(&symbol, "?"))
        return false;
    QualifiedName name = {0};
    const char *structor = NULL;
    if (str_eat(&symbol, "?0"))
        structor = "::";
    else if (str_eat(&symbol, "?1"))
        structor = "::~";
    if (!structor)
        take_operator(&symbol, &name);
    while (!str_eat(&symbol, "@"))
        if (!take_part(&symbol, &name))
            return false;
    for (size_t i = name.count; i-- > 0;)
        strbuf_printf(out, "%.*s%s", STR_ARG(name.parts[i]), i ? "::" : "");
    if (structor && name.count)
        strbuf_printf(out, "%s%.*s", structor, STR_ARG(name.parts[0]));
    return name.count > 0;
}

Str undecorate_x86(Str symbol) {
    if (symbol.len < 2 || (!str_eat(&symbol, "_") && !str_eat(&symbol, "@")))
        return symbol;
    size_t at = str_find_last_char(symbol, '@');
    uint64_t argument_bytes;
    bool has_suffix = at != STR_NOT_FOUND && at > 0 && str_to_u64(str_skip(symbol, at + 1), 10, &argument_bytes);
    return has_suffix ? str_slice(symbol, 0, at) : symbol;
}
