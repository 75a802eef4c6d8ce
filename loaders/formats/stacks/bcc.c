// The text of bcc's profile, offcputime and their like: frames from the innermost, a line that names the process, and
// a line with only the count or the microseconds.
#include "loaders/formats/common/roots.h"
#include "loaders/formats/common/stack_sums.h"
#include "loaders/formats/stacks/ebpf_stack.h"
#include "loaders/input/lines.h"
#include "loaders/input/numbers.h"

#define NANOSECONDS_PER_MICROSECOND 1000

typedef enum {
    BCC_SAMPLES,
    BCC_OFF_CPU,
    BCC_CALLS,
    BCC_KINDS
} BccKind;

// What the numbers are is told by the tool's first line alone.
static const struct {
    const char *banner, *event;
    Unit unit;
    uint32_t flags;
} KINDS[BCC_KINDS] = {
    [BCC_SAMPLES] = {"Sampling at ", "samples", UNIT_SAMPLES, 0},
    [BCC_OFF_CPU] = {" time (us) ", "off-cpu-time", UNIT_NANOSECONDS, EVENT_MEASURED},
    [BCC_CALLS] = {" functions for ", "calls", UNIT_EVENTS, EVENT_MEASURED},
};

typedef struct {
    Builder *builder;
    Lines lines;
    EbpfStack stack;
    size_t kernel_frames;
    bool user_stack_missed, has_banner;
    ThreadId thread; // NO_ID until the stack's own has been named.
    BccKind kind;
    StackSums sums[BCC_KINDS];
    size_t unexplained, wakers;
} BccReader;

static bool parse_banner(Str text, BccKind *kind) {
    bool is_banner = str_starts(text, "Sampling at ") || str_starts(text, "Tracing ");
    for (BccKind each = 0; is_banner && each < BCC_KINDS; each++) {
        if (str_contains(text, KINDS[each].banner)) {
            *kind = each;
            return true;
        }
    }
    return false;
}

// "- NAME (ID)"; offwaketime's "target: NAME ID"; or, in stackcount's output, "NAME [ID]".
static bool parse_owner(Str text, bool by_stackcount, Owner *owner) {
    if (!str_eat(&text, "- ") && !str_eat(&text, "-\t") && !str_eat(&text, "target: ") &&
        !(by_stackcount && str_ends(text, "]")))
        return false;
    size_t blank = str_find_last_char(text, ' ');
    Str id = blank == STR_NOT_FOUND ? (Str){0} : str_skip(text, blank + 1);
    if (str_eat_suffix(&id, ")") || str_eat_suffix(&id, "]"))
        id = str_skip(id, 1);
    *owner = OWNER_UNKNOWN;
    owner->process = str_trim(str_slice(text, 0, blank));
    if (str_starts(owner->process, "b'") && str_eat_suffix(&owner->process, "'"))
        owner->process = str_skip(owner->process, 2);
    return number_parse_id(id, &owner->pid);
}

static bool parse_count(Str text, double *count) {
    return number_digits(text) && number_parse(&(NumberStyle){0}, text, true, count) == NUMBER_OK;
}

static Sniff bcc_sniff(const Input *input) {
    Lines lines = lines_open_head(input);
    bool after_owner = false, found = false;
    BccKind kind;
    Owner owner;
    double count;
    for (Str line; !found && lines_next(&lines, &line);) {
        Str text = str_trim(line);
        found = (after_owner && parse_count(text, &count)) || (lines.number < 10 && parse_banner(text, &kind));
        after_owner = text.len ? parse_owner(text, false, &owner) : after_owner;
    }
    lines_free(&lines);
    return found ? SNIFF_LIKELY : SNIFF_NO;
}

static void forget_stack(BccReader *reader) {
    reader->stack.pending.count = reader->kernel_frames = 0;
    reader->user_stack_missed = false;
    reader->thread = NO_ID;
}

static void drop_stack(BccReader *reader) {
    if (reader->stack.pending.count || reader->thread != NO_ID)
        lines_skip(&reader->lines, "the stack that ends here has no count");
    forget_stack(reader);
}

static void finish_stack(BccReader *reader, double count) {
    IdVec *pending = &reader->stack.pending;
    // profile prints the kernel's sampled address, and then a stack that starts with the same.
    if (reader->kind == BCC_SAMPLES && reader->kernel_frames > 1 && pending->items[0] == pending->items[1]) {
        memmove(pending->items, pending->items + 1, --pending->count * sizeof *pending->items);
        reader->kernel_frames--;
    }
    StackId root = reader->user_stack_missed ? builder_broken_root(reader->builder, CAUSE_BROKEN_STACK, NO_ID) : NO_ID;
    StackId stack = ebpf_stack_take(&reader->stack, root, reader->kernel_frames);
    StackSums *sums = &reader->sums[reader->kind];
    if (reader->kind == BCC_OFF_CPU)
        stack_sums_add(sums, (StackSum){stack, reader->thread, count * NANOSECONDS_PER_MICROSECOND, 1, 0});
    else
        tally_add_count(sums, stack, reader->thread, count);
    if (!reader->has_banner)
        reader->unexplained++;
    forget_stack(reader);
}

// The off-CPU tools print the thread's id, and the others the process's.
static void read_owner(BccReader *reader, Owner owner) {
    if (reader->kind == BCC_OFF_CPU)
        owner = (Owner){.process = owner.process, .thread = owner.process, .pid = NO_ID, .tid = owner.pid};
    reader->thread = roots_thread(reader->builder, &owner);
}

static void read_frame(BccReader *reader, Str text) {
    if (reader->thread != NO_ID)
        drop_stack(reader);
    if (str_is(text, "[Missed User Stack]") || str_starts(text, "[Missed User Stack] ")) {
        reader->user_stack_missed = true;
    } else if (str_starts(text, "--") && str_ends(text, "--") && text.len > 2) {
        // offwaketime prints the waker's stack above this line.
        reader->wakers++;
        forget_stack(reader);
    } else {
        if (!str_is(text, "--"))
            ebpf_stack_add(&reader->stack, text);
        if (str_is(text, "--") || ebpf_frame_shows_kernel(text))
            reader->kernel_frames = reader->stack.pending.count;
    }
}

static void read_line(BccReader *reader, Str line, bool indented) {
    str_eat(&line, "^C");
    Str text = str_trim(line);
    double count;
    Owner owner;
    if (!text.len || str_is(text, "Detaching..."))
        return;
    if (parse_banner(text, &reader->kind)) {
        drop_stack(reader);
        reader->has_banner = true;
    } else if (parse_count(text, &count)) {
        finish_stack(reader, count);
    } else if (parse_owner(text, reader->kind == BCC_CALLS, &owner)) {
        read_owner(reader, owner);
    } else if (str_starts(text, "WARNING: ")) {
        builder_note(reader->builder, "bcc says: %.*s", STR_ARG(text));
    } else if (indented && line.ptr[0] != ' ' && line.ptr[0] != '\t') {
        lines_skip(&reader->lines, "it is neither a frame nor a count");
    } else {
        read_frame(reader, text);
    }
}

static bool emit_sums(BccReader *reader) {
    bool has_stacks = false;
    for (BccKind kind = 0; kind < BCC_KINDS; kind++) {
        if (reader->sums[kind].rows.count) {
            EventId event =
                builder_event(reader->builder, str_from(KINDS[kind].event), KINDS[kind].unit, KINDS[kind].flags);
            stack_sums_emit(&reader->sums[kind], reader->builder, event);
            has_stacks = true;
        }
        stack_sums_free(&reader->sums[kind]);
    }
    if (reader->unexplained)
        builder_note(reader->builder, "The tool's first line is missing, so its numbers are shown as samples. "
                                      "If it was offcputime, they are microseconds.");
    if (reader->wakers)
        builder_note(reader->builder, "The stacks of wakers are skipped: %zu.", reader->wakers);
    return has_stacks;
}

static bool bcc_load(const Load *load, Error *error) {
    BccReader reader = {.builder = load->builder,
                        .lines = lines_open(load->input, load->progress),
                        .stack.frames.builder = load->builder,
                        .thread = NO_ID};
    builder_source(load->builder)->platform = PLATFORM_LINUX;
    reader.lines.plain_spaces = true;
    // Unless pasting has removed it, the indent tells frames from messages.
    bool indented = str_contains(input_head(load->input), "\n  ");
    for (Str line; lines_next(&reader.lines, &line);)
        read_line(&reader, line, indented);
    drop_stack(&reader);
    bool ok = emit_sums(&reader) ||
              lines_fail_empty(&reader.lines, "stacks", "run the tool for longer, and let it end by itself", error);
    ebpf_stack_free(&reader.stack);
    return lines_close(&reader.lines, load->builder, error) && ok;
}

const Format bcc_format = {
    .name = "bcc", .summary = "the text of bcc's profile or offcputime", .sniff = bcc_sniff, .load = bcc_load};
