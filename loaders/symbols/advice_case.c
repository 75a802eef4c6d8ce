#include "loaders/symbols/advice_case.h"

#include "loaders/symbols/debuginfod.h"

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

// Newer kernels refuse call stacks to a user who may not sample the kernel, unless its frames are left out of them.
void case_record(Case *subject, const char *options, bool only_way) {
    bool user_only = case_fact(subject, "Left out").len;
    case_command(subject, "perf record %s%s -- COMMAND", options, user_only ? " --user-callchains" : "");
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

// The server of the elfutils project passes requests on to those of many distributions.
static const char *distribution_server(const Case *subject) {
    static const char *const servers[] = {[DISTRIBUTION_OTHER] = "elfutils.org", [DISTRIBUTION_DEBIAN] = "debian.net",
                                          [DISTRIBUTION_UBUNTU] = "ubuntu.com",  [DISTRIBUTION_FEDORA] = "elfutils.org",
                                          [DISTRIBUTION_SUSE] = "opensuse.org",  [DISTRIBUTION_ARCH] = "archlinux.org",
                                          [DISTRIBUTION_ALPINE] = "elfutils.org"};
    bool system_known = !identity_is_other_host(&subject->identity) || subject->advice->paths->sysroot;
    return servers[system_known ? packages_distribution(subject->packages) : DISTRIBUTION_OTHER];
}

void case_offer_debuginfod(Case *subject) {
    BuildId id = subject->binary ? binary_build_id(subject->binary) : subject->identity.build_id;
    if (!id.length)
        return;
    if (debuginfod_configured()) {
        case_fix(subject, "Or ask the debuginfod server that DEBUGINFOD_URLS names:");
        case_reopen(subject, "--debuginfod");
    } else if (subject->provenance.distributed) {
        case_fix(subject, "Or, without root, download it from a debuginfod server:");
        case_command(subject, "DEBUGINFOD_URLS=https://debuginfod.%s perfwalk --debuginfod %s",
                     distribution_server(subject), recording_word(subject));
    }
}
