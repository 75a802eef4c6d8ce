#include "loaders/formats/common/spelling.h"

#include "loaders/input/numbers.h"

#define FIRST_CODE_OFFSET 0x1000

typedef struct {
    const char *text;
    Cause cause;
    bool windows;
} Gap;

// What stands in place of the function when the module is known.
static const Gap function_gaps[] = {
    {"?", CAUSE_PDB_MISSING, true},
    {"Unknown", CAUSE_PDB_MISSING, true},
    {"<PDB not found>", CAUSE_PDB_MISSING, true},
    {"<Symbols disabled>", CAUSE_SYMBOLS_DISABLED, true},
    {"<Missing ImageId event>", CAUSE_UNMERGED_TRACE, true},
    {"[unknown]", CAUSE_UNNAMED_IN_INPUT, false},
    {"??", CAUSE_UNNAMED_IN_INPUT, false},
};

// What stands in place of a whole frame. CAUSE_NONE is for frames that the tool hid.
static const Gap frame_gaps[] = {
    {"[unknown]", CAUSE_UNNAMED_IN_INPUT, false}, {"[no frames]", CAUSE_UNNAMED_IN_INPUT, false},
    {"<unknown>", CAUSE_UNNAMED_IN_INPUT, false}, {"?", CAUSE_UNNAMED_IN_INPUT, false},
    {"??", CAUSE_UNNAMED_IN_INPUT, false},        {"[Outside any known module]", CAUSE_NO_MAPPING, false},
    {"BROKEN", CAUSE_BROKEN_STACK, true},         {"[Broken]", CAUSE_BROKEN_STACK, false},
    {"[Unwalkable]", CAUSE_BROKEN_STACK, true},   {"[stack broken]", CAUSE_BROKEN_STACK, false},
    {"n/a", CAUSE_NO_CALL_GRAPH, true},           {"[no callers recorded]", CAUSE_NO_CALL_GRAPH, false},
    {"[External Code]", CAUSE_NONE, true},        {"[External Call]", CAUSE_NONE, true},
    {"[System Code]", CAUSE_NONE, true},          {"[Native]", CAUSE_NONE, false},
    {"[rows left out]", CAUSE_NONE, false},       {"[all frames hidden]", CAUSE_NONE, false},
};

// UIforETW turns spaces into underscores. Case matters only in a plain word, which might be a function's name.
static bool gap_matches(Str text, const char *gap) {
    if (gap[0] != '<' && gap[0] != '[')
        return str_is(text, gap);
    if (text.len != strlen(gap) || text.ptr[0] != gap[0])
        return false;
    for (size_t i = 0; i < text.len; i++)
        if ((text.ptr[i] | 0x20) != (gap[i] | 0x20) && !(gap[i] == ' ' && text.ptr[i] == '_'))
            return false;
    return true;
}

static const Gap *find_gap(const Gap *gaps, size_t count, Str text) {
    for (size_t i = 0; i < count; i++)
        if (gap_matches(text, gaps[i].text))
            return &gaps[i];
    return NULL;
}

bool spelling_is_windows_file(Str name) {
    static const char *const extensions[] = {".exe", ".dll", ".sys", ".drv", ".ocx", ".pyd", ".cpl", ".efi"};
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (name.len > 4 && name.ptr[name.len - 4] == '.' && str_ends_nocase(name, extensions[i]))
            return true;
    return false;
}

bool spelling_is_windows_kernel_file(Str name) {
    return str_ends_nocase(name, ".sys") || str_is_nocase(name, "ntoskrnl.exe") || str_is_nocase(name, "hal.dll");
}

static bool is_unix_library(Str name) {
    return str_ends(name, ".so") || str_contains(name, ".so.") || str_ends(name, ".dylib");
}

static bool holds_any(Str text, const char *characters) {
    for (size_t i = 0; i < text.len; i++)
        if (strchr(characters, text.ptr[i]))
            return true;
    return false;
}

static bool could_be_module(Str text) {
    if (spelling_is_windows_file(text))
        return !holds_any(text, "<>`!");
    // perf's "[kernel.kallsyms]" and "[vdso]".
    if (str_starts(text, "[") && str_ends(text, "]"))
        text = str_slice(text, 1, text.len - 1);
    return text.len && !holds_any(text, " :<>()[]{},*&=;#'`!") && !str_ends(text, "operator");
}

// Takes "+0x1f" off the end.
static bool eat_offset(Str *text, uint64_t *offset) {
    size_t plus = str_find_last_char(*text, '+');
    if (plus == STR_NOT_FOUND || plus == 0 || !number_parse_address(str_skip(*text, plus + 1), offset))
        return false;
    *text = str_trim(str_slice(*text, 0, plus));
    return true;
}

static Spelling offset_in_module(Str module, Str whole, uint64_t offset) {
    Spelling spelling = {.module = module, .address = offset, .flags = LOCATION_HAS_ADDRESS};
    spelling.is_offset = spelling.windows = !is_unix_library(module) && offset <= UINT32_MAX;
    spelling.cause = spelling.is_offset ? CAUSE_PDB_MISSING : CAUSE_UNNAMED_IN_INPUT;
    if (!spelling.is_offset)
        spelling.name = whole;
    return spelling;
}

// "0x7ff8", VTune's "func@0x1800" and our own "fn@0x15a40".
static bool parse_nameless(Str text, uint64_t *address) {
    if (!str_eat(&text, "func@"))
        str_eat(&text, "fn@");
    return number_parse_address(text, address);
}

static bool names_no_module(Str module) {
    return str_is(module, "?") || str_is(module, "Unknown") || str_is(module, "\"Unknown\"") ||
           str_is_nocase(module, "[unknown]") || str_is(module, "[Unknown Code]");
}

static void classify_function(Spelling *spelling) {
    const Gap *gap = find_gap(function_gaps, COUNT_OF(function_gaps), spelling->name);
    uint64_t offset;
    if (gap) {
        spelling->cause = gap->cause;
        spelling->windows |= gap->windows;
    } else if (parse_nameless(spelling->name, &spelling->address)) {
        spelling->flags |= LOCATION_HAS_ADDRESS;
        spelling->cause = spelling->windows ? CAUSE_PDB_MISSING : CAUSE_UNNAMED_IN_INPUT;
    } else {
        eat_offset(&spelling->name, &offset);
    }
}

static bool classify_frame(Str text, Spelling *spelling) {
    const Gap *gap = find_gap(frame_gaps, COUNT_OF(frame_gaps), text);
    if (gap) {
        spelling->cause = gap->cause;
        spelling->windows |= gap->windows;
        spelling->flags |= gap->cause == CAUSE_NONE ? FRAME_HIDDEN : 0;
        return true;
    }
    if (str_starts(text, "[External Call]")) {
        spelling->flags |= FRAME_HIDDEN;
        return spelling->windows = true;
    }
    return false;
}

Spelling spelling_in_module(Str module, Str function) {
    Spelling spelling = {.module = module, .name = function, .windows = spelling_is_windows_file(module)};
    if (!classify_frame(function, &spelling) || str_is(function, "?"))
        classify_function(&spelling);
    if (names_no_module(module)) {
        spelling.module = (Str){0};
        // xperf's "Unknown" is an address outside every image of a complete trace, where a JIT puts its code.
        if (cause_class(spelling.cause) == CAUSE_CLASS_UNNAMED)
            spelling.cause =
                str_is(module, "Unknown") || module.ptr[0] == '"' ? CAUSE_GENERATED_CODE : CAUSE_NO_MAPPING;
        spelling.windows |= module.ptr[0] != '[';
    }
    return spelling;
}

// Ruby's save! and Julia's push!(x) are no modules, and MSVC and .NET (List`1) put backticks inside names.
static bool split_module(Str text, Str *module, Str *function) {
    size_t at = MIN(str_find_char(text, '!'), str_find_char(text, '`'));
    if (at == STR_NOT_FOUND || at + 1 == text.len)
        return false;
    *module = str_slice(text, 0, at);
    *function = str_skip(text, at + 1);
    if (!could_be_module(*module) || (number_digits(*function) && !str_starts_nocase(*function, "0x")))
        return false;
    return spelling_is_windows_file(*module) || text.ptr[at] == '`' || !strchr(" =([{:_", function->ptr[0]) ||
           (function->ptr[0] == '_' && function->len > 1) || str_is(*function, "[unknown]");
}

// blondie writes a backtick without a module only before an address or "Unknown".
static bool parse_blondie_gap(Str text, Spelling *spelling) {
    if (!str_eat(&text, "`"))
        return false;
    if (number_parse_address(text, &spelling->address))
        spelling->flags |= LOCATION_HAS_ADDRESS;
    else if (!str_is(text, "Unknown"))
        return false;
    spelling->name = text;
    spelling->cause = CAUSE_UNNAMED_IN_INPUT;
    return spelling->windows = true;
}

// stackcollapse-perf writes [module] for a frame without a symbol; the other spelling is our own.
static void classify_bracketed(Str text, Spelling *spelling) {
    if (!str_eat(&text, "[") || !str_eat_suffix(&text, "]"))
        return;
    if (str_eat(&text, "stack broken in ")) {
        spelling->module = text;
        spelling->cause = CAUSE_BROKEN_STACK;
    } else if (text.len && !holds_any(text, " =:,<>()")) {
        spelling->module = text;
        spelling->cause = CAUSE_UNNAMED_IN_INPUT;
        spelling->windows = spelling_is_windows_file(text);
    }
}

static Spelling parse_unmarked(Str text, bool bare_modules) {
    Spelling spelling = {.name = text};
    Str module, function;
    if (classify_frame(text, &spelling) || parse_blondie_gap(text, &spelling))
        return spelling;
    if (split_module(text, &module, &function)) {
        spelling = spelling_in_module(module, function);
        // PerfView leaves out the extension, but no Unix tool writes `module!0x1234`.
        bool is_bare_address = spelling.flags & LOCATION_HAS_ADDRESS && spelling.cause == CAUSE_UNNAMED_IN_INPUT;
        if (is_bare_address && text.ptr[module.len] == '!' && !is_unix_library(module)) {
            spelling.cause = CAUSE_PDB_MISSING;
            spelling.windows = true;
        }
        return spelling;
    }
    uint64_t offset;
    if (eat_offset(&spelling.name, &offset)) {
        bool is_file = spelling_is_windows_file(spelling.name) || is_unix_library(spelling.name);
        if (could_be_module(spelling.name) && (is_file || bare_modules))
            return offset_in_module(spelling.name, text, offset);
    } else if (parse_nameless(text, &spelling.address)) {
        spelling.flags = LOCATION_HAS_ADDRESS;
        spelling.cause = CAUSE_UNNAMED_IN_INPUT;
    } else {
        classify_bracketed(text, &spelling);
    }
    return spelling;
}

typedef struct {
    uint16_t flags;
    bool named, unnamed;
} Marks;

static bool eat_mark(Str *text, Marks *marks) {
    if (text->len < 4 || text->ptr[text->len - 1] != ']' || memcmp(text->ptr + text->len - 4, "_[", 2) != 0)
        return false;
    char letter = text->ptr[text->len - 2];
    if (!letter || !strchr("kjiwpnu01", letter))
        return false;
    marks->flags |= letter == 'k' ? FRAME_KERNEL : 0;
    marks->flags |= letter == 'i' ? FRAME_INLINED : 0;
    marks->flags |= letter == 'p' ? FRAME_PARALLEL : 0;
    marks->flags |= letter == 'j' || letter == '1' ? FRAME_JIT : 0; // async-profiler numbers its compilers.
    marks->named = letter == 'n';
    marks->unnamed = letter == 'u';
    text->len -= 4;
    return true;
}

static Marks take_marks(Str *text) {
    Marks marks = {0};
    while (!marks.named && !marks.unnamed && eat_mark(text, &marks))
        continue;
    return marks;
}

bool spelling_is_verbatim(Str text) {
    Marks marks = take_marks(&text);
    return marks.named || marks.unnamed;
}

// Before _[n] or _[u], the text is `module!name` or a name, and nothing else is read into it.
static Spelling parse_verbatim(Str text, bool unnamed) {
    Spelling spelling = {.name = text, .verbatim = true, .cause = unnamed ? CAUSE_UNNAMED_IN_INPUT : CAUSE_NONE};
    if (str_find_char(text, '!') != STR_NOT_FOUND)
        spelling.module = str_cut(&spelling.name, '!');
    spelling.windows = spelling_is_windows_file(spelling.module);
    return spelling;
}

Spelling spelling_parse(Str text, bool bare_modules) {
    text = str_trim(text);
    Marks marks = take_marks(&text);
    Spelling spelling =
        marks.named || marks.unnamed ? parse_verbatim(text, marks.unnamed) : parse_unmarked(text, bare_modules);
    spelling.flags |= marks.flags;
    if (!spelling.name.len && spelling.cause == CAUSE_NONE) {
        spelling.name = STR("[unknown]");
        spelling.cause = CAUSE_UNNAMED_IN_INPUT;
    }
    return spelling;
}

bool spelling_has_function_offsets(Str text) {
    while (text.len) {
        size_t length = 0;
        while (length < text.len && !strchr(";\r\n\t ", text.ptr[length]))
            length++;
        Str word = str_slice(text, 0, length);
        uint64_t offset;
        take_marks(&word);
        if (eat_offset(&word, &offset) && offset < FIRST_CODE_OFFSET && could_be_module(word) &&
            !spelling_is_windows_file(word) && !is_unix_library(word))
            return true;
        text = str_skip(text, length + 1);
    }
    return false;
}
