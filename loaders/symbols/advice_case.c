#include "loaders/symbols/advice_case.h"

#include "loaders/symbols/debuginfod.h"
#include "loaders/symbols/system_file.h"

#include <glob.h>

static PRINTF_LIKE(2, 0) void add_sentences(StrBuf *text, const char *format, va_list arguments) {
    if (text->len && !str_ends(strbuf_str(text), "\n"))
        strbuf_add_char(text, ' ');
    strbuf_vprintf(text, format, arguments);
}

void case_reason(Case *subject, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_sentences(&subject->advice->reason, format, arguments);
    va_end(arguments);
}

void case_fix(Case *subject, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_sentences(&subject->advice->fix, format, arguments);
    va_end(arguments);
}

void case_command(Case *subject, const char *format, ...) {
    StrBuf *fix = &subject->advice->fix;
    strbuf_add_text(fix, str_ends(strbuf_str(fix), "\n") ? "  " : "\n  ");
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(fix, format, arguments);
    va_end(arguments);
    strbuf_add_char(fix, '\n');
}

const char *case_quote(Case *subject, Str text) {
    StrBuf word = {0};
    strbuf_add_shell_word(&word, arena_copy(&subject->arena, text));
    const char *kept = arena_copy(&subject->arena, strbuf_str(&word));
    strbuf_free(&word);
    return kept;
}

static const char *recording_word(Case *subject) {
    Str path = str_from(subject->identity.recording_path);
    bool is_file = path.len && !str_is(path, "-") && !str_is(path, "standard input");
    return is_file ? case_quote(subject, path) : "FILE";
}

void case_reopen(Case *subject, const char *options) {
    case_command(subject, "perfwalk %s %s", options, recording_word(subject));
}

void case_record(Case *subject, const char *options, bool only_way) {
    case_command(subject, "perf record %s -- COMMAND", options);
    subject->advice->rerecord |= only_way;
}

Str case_fact(const Case *subject, const char *label) {
    const Recording *recording = subject->advice->recording;
    SourceId source = (SourceId)(subject->advice->source - recording->sources.items);
    for (size_t i = 0; i < recording->facts.count; i++) {
        const Fact *fact = &recording->facts.items[i];
        if (fact->source == source && strcmp(recording_text(recording, fact->label), label) == 0)
            return strpool_str(&recording->strings, fact->value);
    }
    return STR("");
}

void case_rebuild_with(Case *subject, const char *c_flags, const char *rust_flags) {
    Language language = subject->provenance.language;
    if (language != LANGUAGE_RUST)
        case_command(subject, "cc %s ...", c_flags);
    if (language == LANGUAGE_RUST || language == LANGUAGE_UNKNOWN)
        case_command(subject, "RUSTFLAGS='%s' cargo build --release", rust_flags);
}

// Distributions ship their server's address here, and ask before they put it in the environment.
static Str distribution_server(Case *subject) {
    glob_t files = {0};
    StrBuf text = {0};
    if (glob("/etc/debuginfod/*.urls", 0, NULL, &files) == 0)
        (void)system_file_read(files.gl_pathv[0], &text);
    globfree(&files);
    Str lines = str_trim(strbuf_str(&text));
    Str url = str_from(arena_copy(&subject->arena, str_cut(&lines, '\n')));
    strbuf_free(&text);
    return url;
}

void case_offer_debuginfod(Case *subject) {
    BuildId id = subject->binary ? binary_build_id(subject->binary) : subject->identity.build_id;
    if (!id.length)
        return;
    if (debuginfod_configured()) {
        case_fix(subject, "Or ask the debuginfod server that DEBUGINFOD_URLS names:");
        case_reopen(subject, "--debuginfod");
    } else if (subject->provenance.distributed) {
        Str url = distribution_server(subject);
        case_fix(subject, "Or, without root, download it from the distribution's debuginfod server:");
        case_command(subject, "DEBUGINFOD_URLS=%s perfwalk --debuginfod %s", url.len ? case_quote(subject, url) : "URL",
                     recording_word(subject));
    }
}
