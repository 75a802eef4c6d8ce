#include "loaders/advice/advice_case.h"

#include "core/base/utf8.h"

#include <inttypes.h>
#include <unistd.h>

#define DEFAULT_HERTZ 4000u // perf's.
#define LOWEST_HERTZ 99u

static PRINTF_LIKE(2, 0) void add_sentences(StrBuf *text, const char *format, va_list arguments) {
    if (text->len && !str_ends(strbuf_str(text), "\n"))
        strbuf_add_char(text, ' ');
    StrBuf raw = {0};
    strbuf_vprintf(&raw, format, arguments);
    utf8_add_inert(text, strbuf_str(&raw), false);
    strbuf_free(&raw);
}

void case_reason(Case *subject, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_sentences(&subject->reason, format, arguments);
    va_end(arguments);
}

void case_fix(Case *subject, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_sentences(&subject->fix, format, arguments);
    va_end(arguments);
}

static bool is_printable(Str text) {
    while (text.len)
        if (!utf8_printable(utf8_next(&text)))
            return false;
    return true;
}

// A newline or other control character cannot be shown or pasted, so printf makes it from its code.
static void add_argument(StrBuf *command, const char *argument) {
    if (is_printable(str_from(argument))) {
        strbuf_add_shell_word(command, argument);
        return;
    }
    strbuf_add_text(command, "\"$(printf '");
    for (const unsigned char *at = (const unsigned char *)argument; *at; at++) {
        if (*at < ' ' || *at > '~' || strchr("'\\%-!", *at))
            strbuf_printf(command, "\\%03o", *at);
        else
            strbuf_add_char(command, (char)*at);
    }
    strbuf_add_text(command, "')\"");
}

static PRINTF_LIKE(2, 0) void command_vadd(StrBuf *command, const char *pattern, va_list arguments) {
    for (Str rest = str_from(pattern); rest.len;) {
        if (str_eat(&rest, "%s")) {
            add_argument(command, va_arg(arguments, const char *));
        } else if (str_eat(&rest, "%%")) {
            strbuf_add_char(command, '%');
        } else if (geteuid() != 0 || !str_eat(&rest, "sudo ")) {
            strbuf_add_char(command, rest.ptr[0]);
            rest = str_skip(rest, 1);
        }
    }
}

static PRINTF_LIKE(2, 3) void command_add(StrBuf *command, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    command_vadd(command, pattern, arguments);
    va_end(arguments);
}

// Frees the command.
static void keep_command(Case *subject, StrBuf *command) {
    bool at_line_start = str_ends(strbuf_str(&subject->fix), "\n");
    strbuf_printf(&subject->fix, "%s  %s\n", at_line_start ? "" : "\n", strbuf_text(command));
    vec_push(&subject->commands, arena_copy(&subject->arena, strbuf_str(command)));
    strbuf_free(command);
}

void case_command(Case *subject, const char *pattern, ...) {
    StrBuf command = {0};
    va_list arguments;
    va_start(arguments, pattern);
    command_vadd(&command, pattern, arguments);
    va_end(arguments);
    keep_command(subject, &command);
}

void case_fixed_command(Case *subject, const char *text) {
    StrBuf command = {0};
    strbuf_add_text(&command, text);
    keep_command(subject, &command);
}

const char *case_path(Case *subject, const char *path) {
    return *path == '-' ? arena_printf(&subject->arena, "./%s", path) : path;
}

// The places that the user gave stay, but for one that the new option replaces or repeats.
static void add_reopening(Case *subject, StrBuf *command, const char *option, const char *value) {
    const SearchPaths *paths = subject->paths;
    command_add(command, "perfwalk");
    for (size_t i = 0; i < paths->debug.count; i++)
        if (strcmp(option, "--debug-dir") != 0 || !value || strcmp(paths->debug.items[i], value) != 0)
            command_add(command, " --debug-dir %s", paths->debug.items[i]);
    if (paths->sysroot && strcmp(option, "--sysroot") != 0)
        command_add(command, " --sysroot %s", paths->sysroot);
    if (paths->kallsyms && strcmp(option, "--kallsyms") != 0)
        command_add(command, " --kallsyms %s", paths->kallsyms);
    command_add(command, " %s", option);
    if (value)
        command_add(command, " %s", value);
    const char *path = subject->identity.recording_path;
    command_add(command, " %s", *path && strcmp(path, "standard input") != 0 ? case_path(subject, path) : "FILE");
}

void case_reopen(Case *subject, const char *option, const char *value) {
    StrBuf command = {0};
    add_reopening(subject, &command, option, value);
    keep_command(subject, &command);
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

// NULL if it is the default one, or not one of perf's.
static const char *chosen_event(const Case *subject) {
    const Recording *recording = subject->recording;
    const char *name = recording_text(recording, recording->events.items[recording_busiest_event(recording)].name);
    return subject->source->sampling.recorder == RECORDER_PERF && !is_default_event(str_from(name)) ? name : NULL;
}

static void add_rate(const SamplingSetup *sampling, unsigned slower, StrBuf *command) {
    uint64_t hertz = MAX(sampling->hertz / slower, MIN(sampling->hertz, LOWEST_HERTZ));
    if (sampling->period)
        strbuf_printf(command, " -c %" PRIu64, sampling->period * slower);
    else if (hertz && hertz != DEFAULT_HERTZ)
        strbuf_printf(command, " -F %" PRIu64, hertz);
}

static void add_stacks(const Case *subject, RecordingChange change, StrBuf *command) {
    const SamplingSetup *sampling = &subject->source->sampling;
    if (!change.stacks) {
        change.stacks = sampling->stacks;
        change.stack_copy = sampling->stack_copy;
    }
    if (change.stacks == STACKS_BRANCH_RECORD)
        command_add(command, " --call-graph lbr");
    else if (change.stacks == STACKS_FRAME_POINTERS || !case_can_unwind_copies(subject))
        command_add(command, " -g");
    else if (change.stack_copy)
        strbuf_printf(command, " --call-graph dwarf,%" PRIu32, change.stack_copy);
    else
        command_add(command, " --call-graph dwarf");
}

// Our own recorder takes both kinds of stack, and has no option for either.
void case_record(Case *subject, RecordingChange change) {
    const SamplingSetup *sampling = &subject->source->sampling;
    StrBuf command = {0};
    if (sampling->recorder == RECORDER_PERFWALK && !change.options && !change.stack_copy) {
        command_add(&command, "perfwalk record");
        if (change.slower)
            add_rate(&(SamplingSetup){.hertz = sampling->hertz}, change.slower, &command);
    } else {
        command_add(&command, "perf record");
        if (chosen_event(subject))
            command_add(&command, " -e %s", chosen_event(subject));
        add_rate(sampling, MAX(change.slower, 1), &command);
        add_stacks(subject, change, &command);
        if (change.options)
            strbuf_printf(&command, " %s", change.options);
        // Newer kernels refuse call stacks to a user who may not sample the kernel, unless its frames are left out.
        if (sampling->user_only)
            command_add(&command, " --user-callchains");
    }
    command_add(&command, " -- COMMAND");
    keep_command(subject, &command);
    subject->rerecord = true;
}

void case_record_without_loss(Case *subject) {
    bool by_perf = subject->source->sampling.recorder != RECORDER_PERFWALK;
    case_fix(subject, "Record again at a lower rate%s:",
             by_perf ? ". If you run perf yourself, as root, -m 16M gives it larger buffers" : "");
    case_record(subject, (RecordingChange){.slower = 4});
}

// The server of the elfutils project passes requests on to those of many distributions.
static const char *distribution_server(const Case *subject) {
    static const char *const servers[] = {[DISTRIBUTION_OTHER] = "elfutils.org", [DISTRIBUTION_DEBIAN] = "debian.net",
                                          [DISTRIBUTION_UBUNTU] = "ubuntu.com",  [DISTRIBUTION_FEDORA] = "elfutils.org",
                                          [DISTRIBUTION_SUSE] = "opensuse.org",  [DISTRIBUTION_ARCH] = "archlinux.org",
                                          [DISTRIBUTION_ALPINE] = "elfutils.org"};
    bool system_known = !identity_is_other_host(&subject->identity) || subject->paths->sysroot;
    return servers[system_known ? packages_distribution(subject->packages) : DISTRIBUTION_OTHER];
}

void case_offer_debuginfod(Case *subject) {
    BuildId id = subject->binary ? binary_build_id(subject->binary) : subject->identity.build_id;
    if (!id.length)
        return;
    if (str_trim(str_from(getenv("DEBUGINFOD_URLS"))).len) {
        case_fix(subject, "Or ask the debuginfod server that DEBUGINFOD_URLS names:");
        case_reopen(subject, "--debuginfod", NULL);
    } else if (subject->provenance.distributed) {
        case_fix(subject, "Or, without root, download it from a debuginfod server:");
        StrBuf command = {0};
        command_add(&command, "DEBUGINFOD_URLS=https://debuginfod.%s ", distribution_server(subject));
        add_reopening(subject, &command, "--debuginfod", NULL);
        keep_command(subject, &command);
    }
}
