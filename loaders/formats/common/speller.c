#include "loaders/formats/common/speller.h"

#include "core/base/utf8.h"
#include "loaders/binaries/elf/demangle.h"
#include "loaders/formats/common/frames.h"
#include "loaders/formats/common/roots.h"
#include "loaders/input/numbers.h"

#include <inttypes.h>

// Tools on Linux expect bare names. Modules are for Windows profiles; what came as collapsed stacks leaves as it came.
Speller speller_open(const Analysis *analysis) {
    const Recording *recording = analysis_recording(analysis);
    Speller speller = {.analysis = analysis};
    speller.spellings = memory_zeroed(analysis_symbols(analysis)->functions.count, sizeof(Str));
    for (size_t i = 0; i < recording->sources.count; i++) {
        const Source *source = &recording->sources.items[i];
        Str format = strpool_str(&recording->strings, source->format);
        speller.marks |= str_is(format, "folded") || str_is(format, "svg");
        speller.modules |= speller.marks || source->platform == PLATFORM_WINDOWS;
    }
    return speller;
}

static bool ends_in_number(Str text) {
    size_t space = str_find_last_char(text, ' ');
    return space != STR_NOT_FOUND && number_like(str_skip(text, space + 1));
}

// Would a reader take the text for a comment, a second count, or a process or thread?
static bool disturbs_line(const Function *function, Str text) {
    Owner owner;
    bool may_end_line = function->kind != FUNCTION_PROCESS && function->kind != FUNCTION_THREAD;
    return (may_end_line && ends_in_number(text)) || str_starts(text, "#") || str_starts(text, "//") ||
           roots_recognise(text, STR("T1"), &owner);
}

// Whether the text so far reads back as the function.
static bool reads_back(Speller *speller, const Function *function, Str module, Str name) {
    Str text = strbuf_str(&speller->text);
    Spelling spelling = spelling_parse(text, true);
    CauseClass wanted = function->kind == FUNCTION_UNRESOLVED ? CAUSE_CLASS_UNNAMED : CAUSE_CLASS_NONE;
    if (cause_class(spelling.cause) != wanted || !str_equal(spelling.name, name) ||
        !str_equal(spelling.module, module) || disturbs_line(function, text))
        return false;
    strbuf_truncate(&speller->scratch, 0);
    demangle(&speller->scratch, name);
    return wanted == CAUSE_CLASS_UNNAMED || str_equal(strbuf_str(&speller->scratch), name);
}

static void join(StrBuf *out, Str module, const char *separator, Str name) {
    strbuf_truncate(out, 0);
    strbuf_add(out, module);
    strbuf_add_text(out, separator);
    strbuf_add(out, name);
}

// An offset in a Windows module is kept as one, so that a PDB can still name it.
static bool spell_offset(Speller *speller, const Function *function, Str module) {
    const Recording *recording = analysis_recording(speller->analysis);
    if (function->kind != FUNCTION_UNRESOLVED || function->example == NO_ID || !spelling_is_windows_file(module))
        return false;
    const Location *location = &recording->locations.items[function->example];
    if (location->module == NO_ID || recording->modules.items[location->module].kind != MODULE_PE ||
        !(location->flags & LOCATION_HAS_ADDRESS) || location->name ||
        str_starts(str_from(symbols_text(analysis_symbols(speller->analysis), function->name)), "fn@"))
        return false;
    uint64_t offset = location->address + (location->flags & LOCATION_RETURN ? 1 : 0);
    strbuf_printf(&speller->text, "%.*s+0x%" PRIx64, STR_ARG(module), offset);
    return true;
}

static bool spell_plainly(Speller *speller, const Function *function, Str module, Str name) {
    join(&speller->text, (Str){0}, "", name);
    if (reads_back(speller, function, module, name))
        return true;
    Str shown = module;
    if (!module.len && function->cause == CAUSE_NO_MAPPING)
        shown = STR("?");
    else if (!module.len && function->cause == CAUSE_GENERATED_CODE)
        shown = STR("Unknown");
    bool is_unix_gap = function->kind == FUNCTION_UNRESOLVED && module.len && !spelling_is_windows_file(module) &&
                       function->cause != CAUSE_PDB_MISSING;
    join(&speller->text, shown, is_unix_gap ? "`" : "!", name);
    return shown.len && reads_back(speller, function, module, name);
}

static void spell_function(Speller *speller, const Function *function) {
    const Symbols *symbols = analysis_symbols(speller->analysis);
    bool unresolved = function->kind == FUNCTION_UNRESOLVED;
    Str name = strpool_str(&symbols->strings, function->name);
    Str module = unresolved || speller->modules ? strpool_str(&symbols->strings, function->module) : (Str){0};
    strbuf_truncate(&speller->text, 0);
    if (function->kind == FUNCTION_BROKEN) {
        strbuf_add(&speller->text, name);
    } else if (!spell_offset(speller, function, module) && !spell_plainly(speller, function, module, name)) {
        if (str_find_char(module, '!') != STR_NOT_FOUND || str_starts(module, "#"))
            module.len = 0;
        bool needs_separator = module.len || str_find_char(name, '!') != STR_NOT_FOUND || str_starts(name, "#") ||
                               str_starts(name, "//") || str_starts(name, " ");
        join(&speller->text, module, needs_separator ? "!" : "", name);
        strbuf_add_text(&speller->text, unresolved ? "_[u]" : "_[n]");
    }
}

static Str escape(Speller *speller) {
    strbuf_truncate(&speller->scratch, 0);
    Str rest = strbuf_str(&speller->text);
    for (size_t at; (at = str_find_char(rest, ';')) != STR_NOT_FOUND; rest = str_skip(rest, at + 1)) {
        utf8_add_inert(&speller->scratch, str_slice(rest, 0, at), false);
        strbuf_add_text(&speller->scratch, FRAMES_SEMICOLON);
    }
    utf8_add_inert(&speller->scratch, rest, false);
    return (Str){arena_copy(&speller->arena, strbuf_str(&speller->scratch)), speller->scratch.len};
}

void speller_add_node(Speller *speller, NodeId node, StrBuf *out) {
    FunctionId id = speller->analysis->shape->function[node];
    const Function *function = symbols_function(analysis_symbols(speller->analysis), id);
    if (!speller->spellings[id].len) {
        spell_function(speller, function);
        speller->spellings[id] = escape(speller);
    }
    strbuf_add(out, speller->spellings[id]);
    unsigned flags = speller->analysis->shape->flags[node];
    if (flags & FRAME_PARALLEL)
        strbuf_add_text(out, "_[p]");
    // A Windows module's name already says whether it is the kernel's.
    if (!speller->marks || spelling_is_windows_file(str_from(symbols_module(analysis_symbols(speller->analysis), id))))
        flags &= speller->marks ? ~(unsigned)FRAME_KERNEL : 0;
    strbuf_add_text(out, flags & FRAME_INLINED ? "_[i]" : "");
    strbuf_add_text(out, flags & FRAME_JIT ? "_[j]" : "");
    strbuf_add_text(out, flags & FRAME_KERNEL ? "_[k]" : "");
}

void speller_close(Speller *speller) {
    free(speller->spellings);
    arena_free(&speller->arena);
    strbuf_free(&speller->text);
    strbuf_free(&speller->scratch);
}
