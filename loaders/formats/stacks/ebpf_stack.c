#include "loaders/formats/stacks/ebpf_stack.h"

#include "core/base/bounds.h"
#include "core/base/match.h"
#include "loaders/formats/stacks/perf_script_lines.h"
#include "loaders/input/numbers.h"

#define SHORTEST_BARE_ADDRESS 6

static bool is_decimal(Str text) {
    return text.len && number_digits(text) == text.len;
}

// Some functions are named in hexadecimal letters alone, as "decade" is.
static bool parse_address(Str word, uint64_t *address) {
    bool has_digit = false;
    for (size_t i = 0; i < word.len; i++)
        has_digit |= number_digits(str_skip(word, i)) > 0;
    return number_parse_address(word, address) ||
           (has_digit && word.len >= SHORTEST_BARE_ADDRESS && str_to_u64(word, 16, address));
}

static Str without_offset(Str text) {
    size_t plus = str_find_last_char(text, '+');
    uint64_t offset;
    bool has_offset = plus && plus != STR_NOT_FOUND &&
                      (is_decimal(str_skip(text, plus + 1)) || number_parse_address(str_skip(text, plus + 1), &offset));
    return has_offset ? str_slice(text, 0, plus) : text;
}

// `[#NUMBER] [ADDRESS] [NAME[+OFFSET]] [(FILE)]`. Some versions of bcc print a name as Python's b'NAME'.
static Spelling parse_frame(Str text) {
    Spelling spelling = {0};
    if (str_starts(text, "b'") && str_eat_suffix(&text, "'"))
        text = str_skip(text, 2);
    spelling.flags |= str_eat_suffix(&text, "_[k]") ? FRAME_KERNEL : 0;
    spelling.flags |= str_eat(&text, "[inlined] ") ? FRAME_INLINED : 0;
    Str rest = text;
    if (str_starts(text, "#") && is_decimal(str_skip(str_cut(&rest, ' '), 1)))
        text = str_trim(rest);
    rest = text;
    bool has_address = parse_address(str_cut(&rest, ' '), &spelling.address);
    ScriptFrame frame;
    if (has_address && rest.len && perf_script_parse_frame(text, &frame)) {
        spelling.module = str_is(frame.file, "[unknown]") ? (Str){0} : without_offset(frame.file);
        text = frame.symbol;
    } else if (has_address) {
        text = rest;
    }
    spelling.flags |= spelling.address >> 63 ? FRAME_KERNEL : 0;
    spelling.name = without_offset(text);
    uint64_t repeated;
    if (!text.len || str_is(text, "[unknown]") || str_is(text, "Unknown") || str_starts(text, "[Missed ") ||
        number_parse_address(text, &repeated)) {
        spelling.cause = CAUSE_UNNAMED_IN_INPUT;
        spelling.flags |= has_address ? LOCATION_HAS_ADDRESS : 0;
        spelling.name = has_address ? (Str){0} : text;
    } else {
        spelling.address = 0;
    }
    return spelling;
}

bool ebpf_frame_shows_kernel(Str text) {
    Words entries =
        WORDS("entry_SYS", "do_syscall_64", "system_call_fastpath", "asm_exc_", "asm_sysvec_", "asm_common_",
              "ret_from_fork", "secondary_startup", "common_startup_64", "start_kernel", "el0t_64_", "el0_sync",
              "el0_svc", "el0_irq", "__secondary_switched", "__schedule", "ret_from_intr");
    Spelling spelling = parse_frame(text);
    return match_any(spelling.name, MATCH_START, entries) || spelling.flags & FRAME_KERNEL ||
           str_is(text, "[Missed Kernel Stack]");
}

void ebpf_stack_add(EbpfStack *stack, Str text) {
    // The builder refuses a stack that is too deep, so there is no need to keep more.
    if (stack->pending.count <= LIMIT_STACK_DEPTH)
        vec_push(&stack->pending, strpool_add(&stack->texts, text));
}

static LocationId find_location(EbpfStack *stack, StrId text, bool in_kernel) {
    while (stack->locations.count < 2 * strpool_size(&stack->texts))
        vec_push(&stack->locations, NO_ID);
    LocationId *location = &stack->locations.items[2 * (size_t)text + in_kernel];
    if (*location == NO_ID) {
        Spelling spelling = parse_frame(strpool_str(&stack->texts, text));
        spelling.flags |= in_kernel ? FRAME_KERNEL : 0;
        *location = frames_add(&stack->frames, spelling);
    }
    return *location;
}

StackId ebpf_stack_take(EbpfStack *stack, StackId root, size_t kernel_frames) {
    while (stack->pending.count) {
        StrId text = vec_pop(&stack->pending);
        root = builder_stack(stack->frames.builder, root,
                             find_location(stack, text, stack->pending.count < kernel_frames));
    }
    return root;
}

void ebpf_stack_free(EbpfStack *stack) {
    frames_close(&stack->frames);
    strpool_free(&stack->texts);
    vec_free(&stack->locations);
    vec_free(&stack->pending);
}
