#include "loaders/advice/advice.h"

#include "core/model/owner.h"
#include "loaders/advice/advice_case.h"
#include "loaders/binaries/pdb/store.h"

static ModuleOrigin origin_of(const Recording *recording, ModuleId id) {
    if (id == NO_ID)
        return ORIGIN_UNKNOWN;
    const Module *module = &recording->modules.items[id];
    Str path = strpool_str(&recording->strings, module->path);
    bool is_windows =
        module->kind == MODULE_PE || recording->sources.items[module->source].platform == PLATFORM_WINDOWS;
    if (module->kind == MODULE_JIT)
        return ORIGIN_UNKNOWN;
    if (module->flags & MODULE_IN_KERNEL || module->kind == MODULE_VDSO || !provenance_may_be_own(path) ||
        (is_windows && store_is_windows_part(recording_text(recording, module->name))))
        return ORIGIN_SYSTEM;
    return is_windows || str_starts(path, "/") ? ORIGIN_OWN : ORIGIN_UNKNOWN;
}

// Whether a function of the module that has no line shows that the user's build has none. Where the input named the
// frames, only a diagnosis that came with it can say so. Exports of a stripped file are a matter for another cause.
static bool should_have_lines(const Symbols *symbols, const Recording *recording, Binaries *binaries, LocationId id) {
    const Location *location = &recording->locations.items[id];
    const Module *module = &recording->modules.items[location->module];
    if (location->name) {
        for (size_t i = 0; i < recording->diagnoses.count; i++)
            if (recording->diagnoses.items[i].cause == CAUSE_NO_DEBUG_INFO &&
                recording->diagnoses.items[i].module == location->module)
                return true;
        return false;
    }
    if ((module->kind != MODULE_ELF && module->kind != MODULE_PE) ||
        origin_of(recording, location->module) != ORIGIN_OWN)
        return false;
    Binary *binary = binaries_get(binaries, recording, module);
    if (binary_has_debug_info(binary))
        return symbols->has_inlines;
    return binary_symbols(binary)->full || binary_is_go(binary);
}

// It goes by function, as a binary may have the debug info of its standard library and none of the user's code.
static void notice_missing_debug_info(Symbols *symbols, const Recording *recording, Binaries *binaries) {
    uint8_t *owners = NULL;
    IdMap answers = {0}; // By module.
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        const Function *function = symbols_function(symbols, id);
        if (function->kind != FUNCTION_CODE || function->file || function->cause || function->example == NO_ID)
            continue;
        ModuleId module = recording->locations.items[function->example].module;
        if (module != NO_ID && idmap_get(&answers, module) == NO_ID)
            idmap_set(&answers, module, should_have_lines(symbols, recording, binaries, function->example));
        if (module == NO_ID || !idmap_get(&answers, module))
            continue;
        if (!owners)
            owners = owner_classify(recording, symbols);
        if (owner_is_user(owners[id]))
            symbols_add_notice(symbols, recording, id, CAUSE_NO_DEBUG_INFO);
    }
    idmap_free(&answers);
    free(owners);
}

void advice_survey(Symbols *symbols, const Recording *recording, Binaries *binaries) {
    advice_notice_interpreters(symbols, recording);
    notice_missing_debug_info(symbols, recording, binaries);
    for (size_t i = 0; i < symbols->diagnoses.count; i++)
        symbols->diagnoses.items[i].origin = origin_of(recording, symbols->diagnoses.items[i].module);
}

// The names were settled by the tool that wrote the file, so the fix lies where that tool ran.
static void advise_on_converted_input(Case *subject) {
    const char *format = recording_text(subject->recording, subject->source->format);
    subject->likely = true;
    case_reason(subject, "%s", cause_meaning(subject->cause));
    if (subject->cause == CAUSE_UNNAMED_IN_INPUT)
        case_reason(subject, "Most likely %s was stripped, or its file was missing there.", subject->name);
    case_reason(subject, "A %s file does not keep what is needed to look these frames up here.", format);
    if (subject->source->sampling.recorder == RECORDER_DTRACE) {
        case_fix(subject, "DTrace names frames when it prints them, so stop it while the process still runs (-p or "
                          "-c), and keep the binary's symbols.");
        subject->rerecord = true;
        return;
    }
    case_fix(subject, "If it was made from a perf.data, open that instead, which tells the exact cause:");
    case_command(subject, "perfwalk perf.data");
    case_fix(subject, "Otherwise install the debug symbols of %s where the file was written, and write it again.",
             subject->name);
}

static void advise_on_file(Case *subject) {
    switch (subject->cause) {
    case CAUSE_STRIPPED:
        advise_stripped(subject);
        break;
    case CAUSE_SYMBOL_GAP:
        advise_symbol_gap(subject);
        break;
    case CAUSE_UNVERIFIED_BINARY:
        advise_unverified_binary(subject);
        break;
    case CAUSE_DEBUG_INFO_INCOMPLETE:
        advise_incomplete_debug_info(subject);
        break;
    default:
        if (binary_file(subject->binary))
            advise_on_converted_input(subject);
        else
            advise_absent_file(subject);
    }
}

static void advise_on_linux(Case *subject) {
    Cause cause = subject->cause;
    ModuleKind kind = subject->identity.kind;
    bool in_kernel = kind == MODULE_KERNEL || kind == MODULE_KERNEL_MODULE;
    if (cause_class(cause) == CAUSE_CLASS_STACK)
        advise_stack(subject);
    else if (cause == CAUSE_GUEST_CODE)
        advise_guest(subject);
    else if (cause == CAUSE_NO_MAPPING)
        advise_no_mapping(subject);
    else if (subject->binary && cause == CAUSE_DEBUG_INFO_INCOMPLETE)
        advise_incomplete_debug_info(subject);
    else if (in_kernel || cause == CAUSE_KERNEL_HIDDEN || cause == CAUSE_KERNEL_MISMATCH)
        advise_kernel(subject);
    else if (kind == MODULE_JIT || cause == CAUSE_JIT_NO_MAP || cause == CAUSE_JIT_MAP_INCOMPLETE ||
             cause == CAUSE_GENERATED_CODE)
        advise_jit(subject);
    else if (kind == MODULE_VDSO)
        advise_vdso(subject);
    else if (subject->binary)
        advise_on_file(subject);
    else
        advise_on_converted_input(subject);
}

static Packages *system_at(Adviser *adviser, const char *root) {
    for (size_t i = 0; i < adviser->systems.count; i++)
        if (strcmp(packages_root(adviser->systems.items[i]), root ? root : "") == 0)
            return adviser->systems.items[i];
    vec_push(&adviser->systems, packages_new(root));
    return vec_last(&adviser->systems);
}

// A cause that is about no module is taken to be the first source's.
static Case open_case(Adviser *adviser, const Diagnosis *diagnosis) {
    static const Module none = {.kind = MODULE_LABEL};
    const Recording *recording = adviser->recording;
    const Module *module = diagnosis->module == NO_ID ? &none : &recording->modules.items[diagnosis->module];
    Case subject = {.recording = recording,
                    .source = &recording->sources.items[module->source],
                    .module = module == &none ? NULL : module,
                    .paths = binaries_paths(adviser->binaries),
                    .cause = diagnosis->cause,
                    .name = module->name ? recording_text(recording, module->name) : "this code",
                    .identity = identity_of(recording, module)};
    if (module->kind == MODULE_ELF || module->kind == MODULE_VDSO ||
        (module->kind == MODULE_KERNEL && subject.cause == CAUSE_DEBUG_INFO_INCOMPLETE))
        subject.binary = binaries_get(adviser->binaries, recording, module);
    subject.packages = system_at(adviser, (subject.binary ? binary_paths(subject.binary) : subject.paths)->sysroot);
    if (module->kind == MODULE_ELF)
        subject.provenance = provenance_find(subject.binary, subject.identity.path, subject.packages, &subject.arena);
    else if (module->kind == MODULE_PE || subject.source->platform == PLATFORM_WINDOWS)
        subject.provenance = provenance_of_path(str_from(subject.identity.path));
    return subject;
}

static void advise(Case *subject) {
    bool about_stacks = cause_class(subject->cause) == CAUSE_CLASS_STACK;
    if (subject->cause == CAUSE_NO_DEBUG_INFO) {
        advise_no_debug_info(subject);
        return;
    }
    if (subject->identity.kind == MODULE_PE || subject->source->platform == PLATFORM_WINDOWS) {
        advise_on_windows(subject);
        return;
    }
    RecorderTool recorder = subject->source->sampling.recorder;
    bool is_recording = recorder == RECORDER_PERF || recorder == RECORDER_PERFWALK;
    subject->likely = !is_recording && (subject->identity.kind == MODULE_LABEL || about_stacks);

    // Which files were searched for names has no bearing on how a stack was recorded.
    if (about_stacks && subject->cause != CAUSE_NO_UNWIND_INFO)
        strbuf_truncate(&subject->evidence, 0);
    else if (subject->binary && !subject->evidence.len)
        binary_add_evidence(subject->binary, &subject->evidence);
    advise_on_linux(subject);
}

// Frees the text.
static StrId keep_text(Symbols *symbols, StrBuf *text) {
    StrId id = strpool_add(&symbols->strings, str_trim(strbuf_str(text)));
    strbuf_free(text);
    return id;
}

// Evidence quotes files, and a line of it that was indented would be shown as a command.
static StrId keep_evidence(Symbols *symbols, StrBuf *evidence) {
    StrBuf flush = {0};
    for (Str rest = strbuf_str(evidence); rest.len;) {
        strbuf_add(&flush, str_trim(str_cut(&rest, '\n')));
        strbuf_add_char(&flush, '\n');
    }
    strbuf_free(evidence);
    return keep_text(symbols, &flush);
}

void advice_give(Adviser *adviser, Symbols *symbols, Diagnosis *diagnosis, const StrBuf *evidence) {
    Case subject = open_case(adviser, diagnosis);
    subject.looked_up = evidence != NULL;
    if (evidence)
        strbuf_add(&subject.evidence, strbuf_str(evidence));
    if (subject.cause == CAUSE_INTERPRETER)
        advise_interpreter(&subject, symbols, (DiagnosisId)(diagnosis - symbols->diagnoses.items));
    else
        advise(&subject);
    diagnosis->likely = subject.likely;
    diagnosis->rerecord = subject.rerecord;
    diagnosis->reason = keep_text(symbols, &subject.reason);
    diagnosis->fix = keep_text(symbols, &subject.fix);
    diagnosis->evidence = keep_evidence(symbols, &subject.evidence);
    diagnosis->first_command = (uint32_t)symbols->commands.count;
    diagnosis->command_count = (uint32_t)subject.commands.count;
    for (size_t i = 0; i < subject.commands.count; i++)
        vec_push(&symbols->commands, strpool_add(&symbols->strings, str_from(subject.commands.items[i])));
    vec_free(&subject.commands);
    arena_free(&subject.arena);
}

void adviser_free(Adviser *adviser) {
    for (size_t i = 0; i < adviser->systems.count; i++)
        packages_free(adviser->systems.items[i]);
    vec_free(&adviser->systems);
}
