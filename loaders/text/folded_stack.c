#include "loaders/text/folded_stack.h"

#include "core/base/bounds.h"
#include "loaders/text/roots.h"

#define MAX_ARRAY_LENGTH_BYTES 80
#define MAX_ROOT_FRAMES 2

// Rust prints an array as [T; N]. The semicolon is the array's if a bracket that it lies in closes soon after.
static bool is_array_semicolon(Str text, size_t at) {
    if (at + 2 >= text.len)
        return false;
    char next = text.ptr[at + 1];
    if (next != ' ' && (next < '0' || next > '9') && !(next == '_' && text.ptr[at + 2] == ']'))
        return false;
    for (size_t i = at + 1; i < MIN(text.len, at + MAX_ARRAY_LENGTH_BYTES); i++) {
        if (text.ptr[i] == ']')
            return true;
        if (text.ptr[i] == '[' || text.ptr[i] == ';')
            break;
    }
    return false;
}

static size_t frame_end(Str text, size_t start) {
    bool has_bracket = false;
    for (size_t from = start; from < text.len;) {
        const char *semicolon = memchr(text.ptr + from, ';', text.len - from);
        if (!semicolon)
            break;
        size_t at = (size_t)(semicolon - text.ptr);
        if (!is_array_semicolon(text, at))
            return at;
        has_bracket = has_bracket || memchr(text.ptr + from, '[', at - from);
        if (!has_bracket)
            return at;
        from = at + 1;
    }
    return text.len;
}

static size_t common_length(Str a, Str b) {
    size_t limit = MIN(a.len, b.len), length = 0;
    while (limit - length >= 32 && memcmp(a.ptr + length, b.ptr + length, 32) == 0)
        length += 32;
    while (length < limit && a.ptr[length] == b.ptr[length])
        length++;
    return length;
}

// Keeps the steps of the last stack that this one shares. Roots are read as a pair, so they are kept as one.
static void keep_shared_steps(FoldedStacks *stacks, Str text) {
    size_t shared = common_length(strbuf_str(&stacks->text), text);
    while (stacks->steps.count &&
           (vec_last(&stacks->steps).end >= shared || is_array_semicolon(text, vec_last(&stacks->steps).end)))
        stacks->steps.count--;
    if (stacks->steps.count < MAX_ROOT_FRAMES)
        stacks->steps.count = 0;
    strbuf_truncate(&stacks->text, shared);
    strbuf_add(&stacks->text, str_skip(text, shared));
}

static void read_roots(FoldedStacks *stacks, Builder *builder, Str text) {
    size_t ends[MAX_ROOT_FRAMES];
    ends[0] = frame_end(text, 0);
    ends[1] = frame_end(text, ends[0] + 1);
    Owner owner;
    size_t count = roots_recognise(str_slice(text, 0, ends[0]), str_slice(text, ends[0] + 1, ends[1]), &owner);
    stacks->thread = roots_thread(builder, &owner);
    for (size_t i = 0; i < MIN(count, MAX_ROOT_FRAMES); i++)
        vec_push(&stacks->steps, (FoldedStep){ends[i], NO_ID});
}

static StackId parse_frames(FoldedStacks *stacks, Frames *frames, Str text) {
    keep_shared_steps(stacks, text);
    if (!stacks->steps.count)
        read_roots(stacks, frames->builder, text);
    StackId stack = stacks->steps.count ? vec_last(&stacks->steps).stack : NO_ID;
    size_t start = stacks->steps.count ? vec_last(&stacks->steps).end + 1 : 0;
    // The builder refuses a stack that is too deep, so there is no need to read on.
    while (start < text.len && stacks->steps.count <= LIMIT_STACK_DEPTH + MAX_ROOT_FRAMES) {
        size_t end = frame_end(text, start);
        if (end > start) {
            stack = builder_stack(frames->builder, stack, frames_parse(frames, str_slice(text, start, end)));
            vec_push(&stacks->steps, (FoldedStep){end, stack});
        }
        start = end + 1;
    }
    return stack;
}

// The second hash starts a byte later, so it sees other words than the first.
FoldedStack folded_stack_parse(FoldedStacks *stacks, Frames *frames, Str text) {
    Str shifted = str_skip(text, 1);
    FoldedStack wanted = {.hashes = {hash_bytes(text.ptr, text.len), hash_bytes(shifted.ptr, shifted.len)}};
    HashProbe probe = hashindex_probe(&stacks->index, wanted.hashes[0]);
    for (uint32_t id; (id = hashindex_next(&stacks->index, &probe)) != NO_ID;)
        if (memcmp(stacks->known.items[id].hashes, wanted.hashes, sizeof wanted.hashes) == 0)
            return stacks->known.items[id];
    wanted.stack = parse_frames(stacks, frames, text);
    wanted.thread = stacks->thread;
    hashindex_add(&stacks->index, wanted.hashes[0], (uint32_t)stacks->known.count);
    vec_push(&stacks->known, wanted);
    return wanted;
}

void folded_stacks_free(FoldedStacks *stacks) {
    vec_free(&stacks->known);
    hashindex_free(&stacks->index);
    strbuf_free(&stacks->text);
    vec_free(&stacks->steps);
}
