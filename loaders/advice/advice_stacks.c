// Advice on Linux stacks that do not reach their thread's root.
#include "loaders/advice/advice_case.h"

#include <inttypes.h>

#define LARGEST_STACK_COPY 65528u // A record's size has 16 bits.

static bool can_be_rebuilt(const Case *subject) {
    return subject->binary && subject->identity.kind == MODULE_ELF && !subject->provenance.distributed &&
           !subject->provenance.prebuilt && subject->provenance.language != LANGUAGE_GO;
}

static bool recorded_with(const Case *subject, StackMethod method) {
    return subject->source->sampling.stacks == method;
}

static void advise_no_call_graph(Case *subject) {
    subject->likely = false;
    case_reason(subject, "The samples were recorded without their callers, so there is no call tree.");
    case_fix(subject, "Record again with call stacks:");
    case_record(subject, (RecordingChange){.stacks = STACKS_COPIED});
}

static void advise_no_frame_pointers(Case *subject) {
    case_reason(subject,
                "perf followed frame pointers to find callers, and the chain breaks in %s: it, or the code that "
                "called it, was compiled without them%s.",
                subject->name, subject->provenance.distributed ? ", as most of a distribution is" : "");
    if (!case_can_unwind_copies(subject)) {
        case_fix(subject, "perfwalk cannot unwind copied stacks of this processor's code. Rebuild the program and its "
                          "libraries with frame pointers, and record again:");
        case_rebuild(subject, REBUILD_WITH_FRAME_POINTERS);
        return;
    }
    case_fix(subject, "Record with copies of the stack, which needs no rebuild:");
    case_record(subject, (RecordingChange){.stacks = STACKS_COPIED});
    if (can_be_rebuilt(subject)) {
        case_fix(subject, "Or keep the smaller recordings of -g, and rebuild %s and its libraries with frame pointers:",
                 subject->name);
        case_rebuild(subject, REBUILD_WITH_FRAME_POINTERS);
    }
}

static void advise_stack_copy(Case *subject) {
    uint64_t copied = subject->source->sampling.stack_copy;
    if (copied)
        case_reason(subject, "Each sample has a copy of %" PRIu64 " bytes of stack, and these stacks are deeper.",
                    copied);
    else
        case_reason(subject, "%s", cause_meaning(CAUSE_STACK_COPY_EXHAUSTED));
    if (subject->source->sampling.recorder == RECORDER_PERFWALK) {
        case_fix(subject,
                 "perfwalk goes on by frame pointers where the copy ends. Rebuild with them, and record again:");
        case_rebuild(subject, REBUILD_WITH_FRAME_POINTERS);
        case_fix(subject, "Or let perf take a larger copy:");
        case_record(subject, (RecordingChange){STACKS_COPIED, LARGEST_STACK_COPY, .slower = 4});
        return;
    }
    if (copied < LARGEST_STACK_COPY) {
        case_fix(subject, "Record with a larger copy, and at a lower rate so that perf keeps up:");
        case_record(subject, (RecordingChange){STACKS_COPIED, copied < 16384 ? 32768 : LARGEST_STACK_COPY,
                                               .slower = copied < 32768 ? 4 : 2});
        return;
    }
    case_fix(
        subject,
        "That is the most that perf can copy. Rebuild with frame pointers, which need no copy, and record with them:");
    case_rebuild(subject, REBUILD_WITH_FRAME_POINTERS);
    case_record(subject, (RecordingChange){.stacks = STACKS_FRAME_POINTERS});
}

static void advise_depth_limit(Case *subject) {
    if (recorded_with(subject, STACKS_BRANCH_RECORD)) {
        case_reason(subject,
                    "The processor's branch record holds only the innermost calls, and these stacks are deeper.");
        case_fix(subject, "Record with copies of the stack:");
        case_record(subject, (RecordingChange){.stacks = STACKS_COPIED});
        return;
    }
    uint64_t limit = subject->source->sampling.depth_limit;
    if (limit)
        case_reason(subject, "The kernel keeps at most %" PRIu64 " frames of a stack, and these have more.", limit);
    else
        case_reason(subject, "%s", cause_meaning(CAUSE_DEPTH_LIMIT));
    // With copies, only the kernel's own frames are counted.
    bool has_copies = recorded_with(subject, STACKS_COPIED);
    case_fix(subject, "Raise the limit, and record again:");
    case_command(subject, "sudo sysctl kernel.perf_event_max_stack=%s",
                 arena_printf(&subject->arena, "%" PRIu64, MIN(MAX(4 * limit, 1024), 8000)));
    case_record(subject, (RecordingChange){.stacks = has_copies ? STACKS_UNKNOWN : STACKS_FRAME_POINTERS});
    if (has_copies || !case_can_unwind_copies(subject))
        return;
    case_fix(subject, "Without root, copies of the stack have no such limit:");
    case_record(subject, (RecordingChange){STACKS_COPIED, LARGEST_STACK_COPY, .slower = 4});
}

// The frame pointer has been tried already, so -g gets further only where the chain leaves the stack that was copied.
static void advise_no_unwind_info(Case *subject) {
    if (subject->binary && !binary_file(subject->binary)) {
        case_reason(subject, "Finding a caller takes the unwind tables in the file of %s.", subject->name);
        if (subject->identity.kind == MODULE_VDSO)
            advise_vdso(subject);
        else
            advise_absent_file(subject);
    } else if (!subject->binary) {
        advise_generated_frames(subject);
    } else if (subject->provenance.language == LANGUAGE_GO) {
        subject->likely = true;
        case_reason(subject, "Go switches stacks, and perf copies only the one in use.");
        case_fix(subject, "Go keeps frame pointers, which lead from one stack to the next. Record with those:");
        case_record(subject, (RecordingChange){.stacks = STACKS_FRAME_POINTERS});
    } else if (can_be_rebuilt(subject)) {
        case_reason(subject, "%s has no unwind tables for this code, or wrong ones.", subject->name);
        case_fix(subject, "A few samples in start-up code, such as _init, are normal. For other code, rebuild with "
                          "the tables, give any assembly .cfi directives, and record again:");
        case_rebuild(subject, REBUILD_WITH_UNWIND_TABLES);
    } else {
        case_reason(subject,
                    "%s has no unwind tables for this code and keeps no frame pointer in it, as with start-up code "
                    "and some assembly.",
                    subject->name);
        case_fix(subject, "Only its publisher can add the tables. Self costs and the frames that are left are right.");
    }
}

// A module is blamed for a broken copy only if the copy ends in one of its frames, before the size that was asked for.
static void advise_untouched_page(Case *subject) {
    case_reason(
        subject,
        "The kernel's copy of the stack stops at the first page that the program has never touched, and a frame "
        "of %s holds such a page: a large local buffer that is mostly unused, or stack that has just grown. A "
        "larger copy does not help.",
        subject->name);
    if (can_be_rebuilt(subject)) {
        case_fix(subject, "Frame pointers lead past it. Rebuild with them, and record again:");
        case_rebuild(subject, REBUILD_WITH_FRAME_POINTERS);
    } else {
        case_fix(subject, "Frame pointers lead past it, if the code was built with them (-fno-omit-frame-pointer):");
    }
    case_record(subject, (RecordingChange){.stacks = STACKS_FRAME_POINTERS});
    if (can_be_rebuilt(subject) && subject->provenance.language != LANGUAGE_RUST)
        case_fix(subject, "Or build with -fstack-clash-protection, which touches each page of a large frame.");
}

static void advise_broken_copy(Case *subject) {
    uint64_t foreign = subject->source->sampling.not_unwound;
    if (foreign) {
        case_reason(subject,
                    "perfwalk unwinds copied stacks only of 64-bit x86 and Arm code, and %" PRIu64
                    " samples are of other code.",
                    foreign);
        case_fix(subject, "Rebuild that with frame pointers, and record with them:");
        case_rebuild(subject, REBUILD_WITH_FRAME_POINTERS);
        case_record(subject, (RecordingChange){.stacks = STACKS_FRAME_POINTERS});
        return;
    }
    case_reason(subject, "The kernel could not copy these stacks, or they lead to no known code. That happens while a "
                         "process starts, calls exec or ends, and where it switches stacks.");
    case_fix(subject,
             "Self costs are right. If more than a few stacks are lost, frame pointers need no copy: build with "
             "them (-fno-omit-frame-pointer), and record again:");
    case_record(subject, (RecordingChange){.stacks = STACKS_FRAME_POINTERS});
    if (subject->source->lost_records) {
        case_fix(subject, "A large share may come from the records that perf lost.");
        case_record_without_loss(subject);
    }
}

static void advise_broken_stack(Case *subject) {
    subject->likely = true;
    if (recorded_with(subject, STACKS_COPIED) && subject->module) {
        advise_untouched_page(subject);
    } else if (recorded_with(subject, STACKS_COPIED)) {
        advise_broken_copy(subject);
    } else if (!recorded_with(subject, STACKS_UNKNOWN)) {
        case_reason(subject, "These stacks end early, or lead to no known code. That happens while a process starts, "
                             "calls exec or ends, where it switches stacks, and after lost records.");
        case_fix(subject, "Self costs are right.");
        if (case_can_unwind_copies(subject)) {
            case_fix(subject, "If more than a few stacks are lost, record with copies of the stack:");
            case_record(subject, (RecordingChange){.stacks = STACKS_COPIED});
        }
    } else {
        case_reason(
            subject,
            "The recorder could not follow these stacks to the start of their thread, and the file does not say "
            "why. The usual cause is code without frame pointers.");
        case_fix(subject, "Record with copies of the stack, and open perf.data itself:");
        case_record(subject, (RecordingChange){.stacks = STACKS_COPIED});
    }
}

void advise_stack(Case *subject) {
    static const char *const methods[] = {
        [STACKS_FRAME_POINTERS] = "fp", [STACKS_COPIED] = "dwarf", [STACKS_BRANCH_RECORD] = "lbr"};
    if (!recorded_with(subject, STACKS_UNKNOWN))
        strbuf_printf(&subject->evidence, "Call graph: %s\n", methods[subject->source->sampling.stacks]);
    switch (subject->cause) {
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
