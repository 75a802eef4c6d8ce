#include "loaders/advice/advice_case.h"

#include "loaders/binaries/locate/debuginfod.h"

#include <inttypes.h>

#define DEFAULT_HERTZ 4000u // perf's.
#define LOWEST_HERTZ 99u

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

static StrBuf *begin_command(Case *subject) {
    StrBuf *fix = &subject->advice->fix;
    strbuf_add_text(fix, str_ends(strbuf_str(fix), "\n") ? "  " : "\n  ");
    return fix;
}

void case_command(Case *subject, const char *format, ...) {
    StrBuf *fix = begin_command(subject);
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

static void reopen_after(Case *subject, const char *settings, const char *options) {
    strbuf_add_text(begin_command(subject), settings);
    advice_add_reopening(subject->advice, options);
    strbuf_add_char(&subject->advice->fix, '\n');
}

void case_reopen(Case *subject, const char *options) {
    reopen_after(subject, "", options);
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

uint64_t case_numeric_fact(const Case *subject, const char *label) {
    Str value = case_fact(subject, label);
    uint64_t number;
    return str_to_u64(str_cut(&value, ' '), 10, &number) ? number : 0;
}

bool case_can_unwind_copies(const Case *subject) {
    const ElfFile *file = subject->binary ? binary_file(subject->binary) : NULL;
    if (file)
        return file->is_64_bit && (file->machine == EM_X86_64 || file->machine == EM_AARCH64);
    return !identity_excludes_machine(&subject->identity, EM_X86_64) ||
           !identity_excludes_machine(&subject->identity, EM_AARCH64);
}

// These are what perf samples when it is given no event.
static bool is_default_event(Str name) {
    return str_starts(name, "cycles") || str_starts(name, "cpu-clock") || str_contains(name, "/cycles");
}

static void add_event(Case *subject, StrBuf *command) {
    const Recording *recording = subject->advice->recording;
    Str name = strpool_str(&recording->strings, recording->events.items[recording_busiest_event(recording)].name);
    if (str_is(strpool_str(&recording->strings, subject->advice->source->format), "perf") && !is_default_event(name))
        strbuf_printf(command, " -e %s", case_quote(subject, name));
}

static void add_rate(const Case *subject, unsigned slower, StrBuf *command) {
    uint64_t hertz = case_numeric_fact(subject, "Frequency"), period = case_numeric_fact(subject, "Period");
    hertz = MAX(hertz / slower, MIN(hertz, LOWEST_HERTZ));
    if (period)
        strbuf_printf(command, " -c %" PRIu64, period * slower);
    else if (hertz && hertz != DEFAULT_HERTZ)
        strbuf_printf(command, " -F %" PRIu64, hertz);
}

static const char *stacks_as_recorded(Case *subject) {
    Str method = case_fact(subject, "Call graph");
    uint64_t copied = case_numeric_fact(subject, "Stack copy");
    if (str_is(method, "lbr"))
        return "--call-graph lbr";
    if (str_is(method, "fp") || !case_can_unwind_copies(subject))
        return "-g";
    return copied ? arena_printf(&subject->arena, "--call-graph dwarf,%" PRIu64, copied) : "--call-graph dwarf";
}

void case_record(Case *subject, Retake retake) {
    StrBuf *command = begin_command(subject);
    strbuf_add_text(command, "perf record");
    add_event(subject, command);
    add_rate(subject, MAX(retake.slower, 1), command);
    strbuf_printf(command, " %s", retake.stacks ? retake.stacks : stacks_as_recorded(subject));
    if (retake.options)
        strbuf_printf(command, " %s", retake.options);
    // Newer kernels refuse call stacks to a user who may not sample the kernel, unless its frames are left out of them.
    if (case_fact(subject, "Left out").len)
        strbuf_add_text(command, " --user-callchains");
    strbuf_add_text(command, " -- COMMAND\n");
    subject->advice->rerecord = true;
}

void case_record_without_loss(Case *subject) {
    case_fix(subject, "Record again at a lower rate. Root can also give perf larger buffers, with -m 16M:");
    case_record(subject, (Retake){.slower = 4});
}

void case_rebuild_with(Case *subject, const char *c_flags, const char *cargo_settings) {
    Language language = subject->provenance.language;
    if (language == LANGUAGE_GO)
        case_command(subject, "CGO_CFLAGS='-O2 %s' go build", c_flags);
    else if (language != LANGUAGE_RUST)
        case_command(subject, "cc %s ...", c_flags);
    if (language == LANGUAGE_RUST || language == LANGUAGE_UNKNOWN)
        case_command(subject, "%s cargo build --release", cargo_settings);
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
        reopen_after(
            subject,
            arena_printf(&subject->arena, "DEBUGINFOD_URLS=https://debuginfod.%s ", distribution_server(subject)),
            "--debuginfod");
    }
}
