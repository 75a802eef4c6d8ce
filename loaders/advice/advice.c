#include "loaders/advice/advice.h"

#include "loaders/advice/advice_files.h"
#include "loaders/advice/advice_stacks.h"
#include "loaders/advice/advice_system.h"

// The names were settled by the tool that wrote the file, so the fix lies where that tool ran.
static void advise_on_converted_input(Case *subject) {
    const Advice *advice = subject->advice;
    const char *format = recording_text(advice->recording, advice->source->format);
    subject->advice->likely = true;
    case_reason(subject, "%s", cause_meaning(advice->cause));
    if (advice->cause == CAUSE_UNNAMED_IN_INPUT)
        case_reason(subject, "Most likely %s was stripped, or its file was missing there.", subject->name);
    case_reason(subject, "A %s file does not keep what is needed to look these frames up here.", format);
    if (str_starts(str_from(format), "dtrace")) {
        case_fix(subject, "DTrace names frames when it prints them, so stop it while the process still runs (-p or "
                          "-c), and keep the binary's symbols.");
        subject->advice->rerecord = true;
        return;
    }
    case_fix(subject, "If it was made from a perf.data, open that instead, which tells the exact cause:");
    case_command(subject, "perfwalk perf.data");
    case_fix(subject, "Otherwise install the debug symbols of %s where the file was written, and write it again.",
             subject->name);
}

static void advise_on_file(Case *subject) {
    switch (subject->advice->cause) {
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

static void advise(Case *subject) {
    Cause cause = subject->advice->cause;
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

static Case open_case(Adviser *adviser, Advice *advice) {
    const Recording *recording = advice->recording;
    Module none = {MODULE_LABEL, .source = (SourceId)(advice->source - recording->sources.items)};
    const Module *module = advice->module ? advice->module : &none;
    if (!adviser->packages)
        adviser->packages = packages_new(advice->paths->sysroot);
    Case subject = {advice, module->name ? recording_text(recording, module->name) : "this code",
                    identity_of(recording, module), .packages = adviser->packages};
    if (module->kind == MODULE_ELF || module->kind == MODULE_VDSO ||
        (module->kind == MODULE_KERNEL && advice->cause == CAUSE_DEBUG_INFO_INCOMPLETE))
        subject.binary = binaries_get(adviser->binaries, recording, module);
    if (module->kind == MODULE_ELF)
        subject.provenance = provenance_find(subject.binary, subject.identity.path, adviser->packages);
    return subject;
}

void advice_give(Adviser *adviser, Advice *advice) {
    Case subject = open_case(adviser, advice);
    bool from_perf_data = strcmp(recording_text(advice->recording, advice->source->format), "perf") == 0;
    bool looked_up = subject.identity.kind != MODULE_LABEL && cause_class(advice->cause) != CAUSE_CLASS_STACK;
    advice->likely = !from_perf_data && !looked_up;

    // Which files were searched for names has no bearing on how a stack was recorded.
    if (cause_class(advice->cause) == CAUSE_CLASS_STACK && advice->cause != CAUSE_NO_UNWIND_INFO)
        strbuf_truncate(&advice->evidence, 0);
    else if (subject.binary && !advice->evidence.len)
        binary_add_evidence(subject.binary, &advice->evidence);
    advise(&subject);
    arena_free(&subject.arena);
}

void adviser_free(Adviser *adviser) {
    packages_free(adviser->packages);
}
