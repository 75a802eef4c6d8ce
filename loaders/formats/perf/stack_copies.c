#include "loaders/formats/perf/stack_copies.h"

enum {
    PREFETCH_MARGIN = 256,
    PREFETCH_LIMIT = 2560,
    SMALLEST_PAGE = 4096,
    PAGE_SLACK = 8,
};

// A frame of the sample that was added last.
typedef struct CopyLevel {
    UnwoundFrame frame;
    LocationId location;
    JoinId join; // JOIN_UNSEEN where it was not observed.
    StackId stack;
} CopyLevel;

static Cause cause_of(UnwindEnd end, const PerfAttr *attr, size_t copied) {
    if (end != UNWOUND_TO_END_OF_COPY)
        return end == UNWOUND_TO_ROOT ? CAUSE_NONE : CAUSE_NO_UNWIND_INFO;
    // The kernel copies less than it was asked to where it meets a page that is not there. A record's size has 16 bits,
    // so the largest copies are short by what else the record holds.
    return copied >= MIN(attr->stack_copy, 60000) ? CAUSE_STACK_COPY_EXHAUSTED : CAUSE_BROKEN_STACK;
}

// The kernel copies until it meets a page that is not there, give or take its last word.
static bool ends_at_page(uint64_t stack_pointer, size_t copied) {
    return (stack_pointer + copied + PAGE_SLACK) % SMALLEST_PAGE <= 2 * PAGE_SLACK;
}

// Where the sample has a chain of frame pointers too. Callers that stop short of the root are dropped from a stack that
// can be joined, which takes its frames' places in the copy.
static Cause go_on_by_chain(CopyUnwinder *unwinder, Cause cause, UnwoundFrames *frames) {
    const ChainEntries *user = &unwinder->chain.user;
    if (!cause || user->count < 2)
        return cause;
    unwinder->returns.count = 0;
    for (size_t i = 1; i < user->count; i++)
        vec_push(&unwinder->returns, user->items[i].address);
    size_t unwound = frames->count;
    if (unwinder_follow_chain(unwinder->unwinder, unwinder->returns.items, unwinder->returns.count, frames))
        return CAUSE_NONE;
    if (cause == CAUSE_STACK_COPY_EXHAUSTED)
        frames->count = unwound;
    return frames->count > unwound ? CAUSE_NO_FRAME_POINTERS : cause;
}

UnwoundCopy stack_copies_unwind(const Callchains *walked, CopyUnwinder *unwinder, const PerfAttr *attr,
                                const PerfSample *sample, TaskView view, UnwoundFrames *frames) {
    const Machine *machine = walked->machine;
    chain_decode(&unwinder->chain, attr, sample, walked->deferred);
    UnwoundCopy copy = {(uint32_t)frames->count, .cause = CAUSE_BROKEN_STACK,
                        .has_system_frames = unwinder->chain.system.count > 0,
                        .is_foreign = !machine || sample->register_abi != REGISTERS_64_BIT};
    copy.is_exact = !copy.has_system_frames && sample->misc & MISC_EXACT_IP;
    unwinder->read_to = NULL;
    Registers registers = {0};
    if (!copy.is_foreign)
        machine_read_registers(machine, attr->user_registers, sample->registers, &registers);
    if (copy.is_foreign || !registers_know(&registers, machine->program_counter) ||
        !registers_know(&registers, machine->stack_pointer)) {
        copy.frame_count = !copy.has_system_frames;
        if (copy.frame_count)
            vec_push(frames, (UnwoundFrame){.address = sample->ip});
        return copy;
    }
    if (!unwinder->unwinder)
        unwinder->unwinder = unwinder_new(machine, &walked->locator->tasks->spaces, walked->code);
    copy.is_in_exec =
        copy.has_system_frames && locator_undo_exec(walked->locator, &view, registers.value[machine->program_counter]);
    Cursor stack = copy.is_in_exec ? (Cursor){0} : sample->stack;
    copy.cause = (uint8_t)cause_of(unwinder_run(unwinder->unwinder, view.user, view.jit, &registers, stack, frames),
                                   attr, stack.size);
    UnwoundFrame *innermost = &frames->items[copy.first_frame];
    // With precise sampling the registers are those of a moment later.
    if (!copy.has_system_frames && attr->sample_type & SAMPLE_IP)
        innermost->address = sample->ip;
    if (stack.size) {
        uint64_t used = vec_last(frames).stack_pointer - innermost->stack_pointer + PREFETCH_MARGIN;
        unwinder->read_to = stack.bytes + MIN(used, stack.size);
    }
    copy.met_absent_page = copy.cause == CAUSE_BROKEN_STACK &&
                           (stack.size ? ends_at_page(innermost->stack_pointer, stack.size) : !copy.has_system_frames);
    if (!copy.is_in_exec)
        copy.cause = (uint8_t)go_on_by_chain(unwinder, copy.cause, frames);
    copy.frame_count = (uint32_t)frames->count - copy.first_frame;
    return copy;
}

void stack_copies_prefetch(const CopyUnwinder *unwinder, const uint8_t *last_record, const uint8_t *next_record) {
    size_t size = unwinder->read_to ? MIN((size_t)(unwinder->read_to - last_record), PREFETCH_LIMIT) : 0;
    for (size_t at = 0; at < size; at += CACHE_LINE)
        __builtin_prefetch(next_record + at);
}

void stack_copies_free_unwinder(CopyUnwinder *unwinder) {
    unwinder_free(unwinder->unwinder);
    chain_free(&unwinder->chain);
    vec_free(&unwinder->returns);
    *unwinder = (CopyUnwinder){0};
}

// A sample mostly has the outer frames of the one before, and those need no look-ups. Innermost frames are special, and
// are never shared.
static size_t count_shared_levels(const StackCopies *copied, const UnwoundFrame *frames, size_t count) {
    size_t shared = 0;
    for (; shared + 1 < MIN(copied->levels.count, count); shared++) {
        const UnwoundFrame *old = &copied->levels.items[shared].frame, *fresh = &frames[count - 1 - shared];
        if (old->address != fresh->address || old->stack_pointer != fresh->stack_pointer ||
            old->is_caller != fresh->is_caller)
            break;
    }
    return shared;
}

static void add_level(StackCopies *copied, const UnwoundFrame *frame, bool is_innermost, bool is_exact) {
    uint16_t flags = 0;
    if (frame->is_caller)
        flags = LOCATION_RETURN;
    else if (is_innermost && is_exact)
        flags = LOCATION_EXACT_IP;
    CopyLevel level = {*frame, locator_find(copied->walked->locator, &copied->view, MODE_USER, frame->address, flags),
                       JOIN_UNSEEN, NO_ID};
    if (copied->joins && !is_innermost && frame->stack_pointer) {
        JoinId beyond = copied->cause == CAUSE_NONE ? JOIN_ROOT : JOIN_UNSEEN;
        JoinId caller = copied->levels.count ? vec_last(&copied->levels).join : beyond;
        level.join =
            joiner_observe(&copied->joiner, copied->tid, (JoinFrame){frame->stack_pointer, level.location}, caller);
    }
    vec_push(&copied->levels, level);
}

// No module is to blame for the size of the copy, and nothing is known of code in no mapping.
static StackId root_for(const StackCopies *copied, bool met_absent_page) {
    const Locator *locator = copied->walked->locator;
    bool blames = copied->cause == CAUSE_NO_UNWIND_INFO || copied->cause == CAUSE_NO_FRAME_POINTERS ||
                  (copied->cause == CAUSE_BROKEN_STACK && met_absent_page);
    if (!blames)
        return copied->cause ? builder_broken_root(locator->builder, copied->cause, NO_ID) : NO_ID;
    ModuleId blamed = locator_module(locator, copied->levels.items[0].location);
    return builder_broken_root(locator->builder, blamed == NO_ID ? CAUSE_BROKEN_STACK : copied->cause, blamed);
}

StackId stack_copies_add(StackCopies *copied, const UnwoundCopy *copy, const UnwoundFrames *frames, uint32_t tid,
                         TaskView view, JoinId *cut_at) {
    if (copy->is_in_exec)
        view.user = view.before_exec;
    if (copied->tid != tid || copied->cause != copy->cause || copy->cause == CAUSE_BROKEN_STACK ||
        memcmp(&copied->view, &view, sizeof view) != 0)
        copied->levels.count = 0;
    copied->tid = tid;
    copied->cause = copy->cause;
    copied->view = view;
    const UnwoundFrame *own = copy->frame_count ? &frames->items[copy->first_frame] : NULL;
    size_t shared = copied->levels.count = count_shared_levels(copied, own, copy->frame_count);
    for (size_t index = copy->frame_count - shared; index--;)
        add_level(copied, &own[index], index == 0, copy->is_exact);

    CopyLevel *levels = copied->levels.items;
    StackId stack = shared ? levels[shared - 1].stack : root_for(copied, copy->met_absent_page);
    for (size_t i = shared; i < copied->levels.count; i++)
        stack = levels[i].stack = builder_stack(copied->walked->locator->builder, stack, levels[i].location);
    *cut_at = copy->cause == CAUSE_STACK_COPY_EXHAUSTED ? levels[0].join : JOIN_UNSEEN;
    return stack;
}

bool stack_copies_join(StackCopies *copied, Builder *builder, JoinId cut_at, StackId *stack) {
    StackId joined = joiner_callers(&copied->joiner, cut_at, builder);
    if (joined == NO_ID)
        return false;
    const Stack *stacks = builder_recording(builder)->stacks.items;
    for (StackId id = *stack; stacks[id].parent != NO_ID; id = stacks[id].parent)
        vec_push(&copied->path, stacks[id].location);
    while (copied->path.count)
        joined = builder_stack(builder, joined, vec_pop(&copied->path));
    *stack = joined;
    return true;
}

void stack_copies_free(StackCopies *copied) {
    joiner_free(&copied->joiner);
    vec_free(&copied->path);
    vec_free(&copied->levels);
}
