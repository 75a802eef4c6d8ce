#include "loaders/symbols/advice_stacks.h"

#include "loaders/symbols/advice_files.h"
#include "loaders/symbols/advice_system.h"

#include <inttypes.h>

#define LARGEST_STACK_COPY 65528u // A record's size has 16 bits.

// The number with which a fact begins, or 0.
static uint64_t numeric_fact(Case *subject, const char *label) {
    Str value = case_fact(subject, label);
    uint64_t number;
    return str_to_u64(str_cut(&value, ' '), 10, &number) ? number : 0;
}

static bool can_be_rebuilt(const Case *subject) {
    return subject->binary && subject->identity.kind == MODULE_ELF && !subject->provenance.distributed &&
           !subject->provenance.prebuilt && subject->provenance.language != LANGUAGE_GO;
}

static void advise_no_call_graph(Case *subject) {
    subject->advice->likely = false;
    case_reason(subject, "The samples were recorded without their callers, so there is no call tree.");
    case_fix(subject, "Record again with call stacks:");
    case_record(subject, "--call-graph dwarf", true);
}

static void advise_no_frame_pointers(Case *subject) {
    case_reason(subject,
                "perf followed frame pointers to find callers, and the chain breaks in %s: it, or the code that "
                "called it, was compiled without them%s.",
                subject->name, subject->provenance.distributed ? ", as most of a distribution is" : "");
    case_fix(subject, "Record with copies of the stack, which needs no rebuild:");
    case_record(subject, "--call-graph dwarf", true);
    if (can_be_rebuilt(subject)) {
        case_fix(subject, "Or keep the smaller recordings of -g, and rebuild %s and its libraries with frame pointers:",
                 subject->name);
        case_rebuild_with(subject, "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer",
                          "-C force-frame-pointers=yes");
    }
}

static void advise_stack_copy(Case *subject) {
    uint64_t copied = numeric_fact(subject, "Stack copy");
    if (copied)
        case_reason(subject, "perf copied %" PRIu64 " bytes of stack with each sample, and these stacks are deeper.",
                    copied);
    else
        case_reason(subject, "%s", cause_meaning(CAUSE_STACK_COPY_EXHAUSTED));
    if (copied < LARGEST_STACK_COPY) {
        case_fix(subject, "Record with a larger copy. A lower rate (-F) keeps the file from growing with it:");
        case_record(subject, copied < 16384 ? "--call-graph dwarf,32768" : "--call-graph dwarf,65528", true);
        return;
    }
    case_fix(
        subject,
        "That is the most that perf can copy. Rebuild with frame pointers, which need no copy, and record with them:");
    case_rebuild_with(subject, "-fno-omit-frame-pointer", "-C force-frame-pointers=yes");
    case_record(subject, "-g", true);
}

static void advise_depth_limit(Case *subject) {
    if (str_is(case_fact(subject, "Call graph"), "lbr")) {
        case_reason(subject,
                    "The processor's branch record holds only the innermost calls, and these stacks are deeper.");
        case_fix(subject, "Record with copies of the stack:");
        case_record(subject, "--call-graph dwarf", true);
        return;
    }
    uint64_t limit = numeric_fact(subject, "Depth limit");
    if (limit)
        case_reason(subject, "The kernel keeps at most %" PRIu64 " frames of a stack, and these have more.", limit);
    else
        case_reason(subject, "%s", cause_meaning(CAUSE_DEPTH_LIMIT));
    case_fix(subject, "Raise the limit, and record again:");
    case_command(subject, "sudo sysctl kernel.perf_event_max_stack=%" PRIu64, MIN(MAX(4 * limit, 1024), 8000));
    case_record(subject, "-g", true);
    case_fix(subject, "Without root, copies of the stack have no such limit:");
    case_record(subject, "--call-graph dwarf,65528", true);
}

static void advise_no_unwind_info(Case *subject) {
    if (subject->binary && !binary_file(subject->binary)) {
        case_reason(subject, "Finding a caller takes the unwind tables in the file of %s.", subject->name);
        if (subject->identity.kind == MODULE_VDSO)
            advise_vdso(subject);
        else
            advise_absent_file(subject);
    } else if (!subject->binary) {
        case_reason(subject, "Stacks end in %s, which has no unwind tables, as is usual for generated code.",
                    subject->name);
        case_fix(subject,
                 "Most runtimes keep frame pointers (Java with -XX:+PreserveFramePointer), so record with those:");
        case_record(subject, "-g", true);
    } else if (can_be_rebuilt(subject)) {
        case_reason(subject, "%s has no unwind tables for this code, or wrong ones.", subject->name);
        case_fix(subject, "Rebuild it with them, give any assembly .cfi directives, and record again:");
        case_rebuild_with(subject, "-fasynchronous-unwind-tables", "-C force-unwind-tables=yes");
        subject->advice->rerecord = true;
    } else {
        case_reason(subject,
                    "%s has no unwind tables for this code, as with start-up code, stack switches and some assembly.",
                    subject->name);
        case_fix(subject, "If these stacks matter, frame pointers may get further:");
        case_record(subject, "-g", true);
    }
}

static void advise_broken_stack(Case *subject) {
    subject->advice->likely = true;
    if (case_fact(subject, "Call graph").len) {
        case_reason(subject, "These samples hold no usable stack, or one that leads to no known code. That happens "
                             "while a process starts, "
                             "calls exec or ends, where a program switches stacks, and after lost records.");
        case_fix(subject, "A small share is normal. For a large one, record again with larger buffers:");
        case_record(subject, "-m 16M --call-graph dwarf", true);
        return;
    }
    case_reason(subject,
                "The recorder could not follow these stacks to the start of their thread, and the file does not say "
                "why. The usual cause is code without frame pointers.");
    case_fix(subject, "Record with copies of the stack, and open perf.data itself:");
    case_record(subject, "--call-graph dwarf", true);
}

void advise_stack(Case *subject) {
    Str method = case_fact(subject, "Call graph");
    if (method.len)
        strbuf_printf(&subject->advice->evidence, "Call graph: %.*s\n", STR_ARG(method));
    switch (subject->advice->cause) {
    case CAUSE_NO_CALL_GRAPH:
        advise_no_call_graph(subject);
        break;
    case CAUSE_NO_FRAME_POINTERS:
        advise_no_frame_pointers(subject);
        break;
    case CAUSE_STACK_COPY_EXHAUSTED:
        advise_stack_copy(subject);
        break;
    case CAUSE_DEPTH_LIMIT:
        advise_depth_limit(subject);
        break;
    case CAUSE_NO_UNWIND_INFO:
        advise_no_unwind_info(subject);
        break;
    default:
        advise_broken_stack(subject);
    }
}
