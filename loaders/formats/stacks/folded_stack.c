#include "loaders/formats/stacks/folded_stack.h"

#include "core/base/bounds.h"
#include "loaders/formats/common/roots.h"

#define MAX_ARRAY_LENGTH_BYTES 80
#define FIRST_GUESSES 3
#define GUESSES_AT_ONCE 8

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

static FoldedStack *find_known(const FoldedStacks *stacks, WideHash hash) {
    HashProbe probe = hashindex_probe(&stacks->index, hash.low);
    for (uint32_t id; hashindex_next(&stacks->index, &probe, &id);)
        if (wide_hash_equal(stacks->known.items[id].hash, hash))
            return &stacks->known.items[id];
    return NULL;
}

static void prefetch_slot(const FoldedStacks *stacks, WideHash hash) {
    if (stacks->index.slots)
        __builtin_prefetch(&stacks->index.slots[hashindex_probe(&stacks->index, hash.low).position]);
}

static void add_known(FoldedStacks *stacks, size_t length, StackId stack, ThreadId thread) {
    WideHash hash = prefix_hash(&stacks->hasher, length);
    hashindex_add(&stacks->index, hash.low, (uint32_t)stacks->known.count);
    vec_push(&stacks->known, (FoldedStack){.hash = hash, .stack = stack, .thread = thread});
}

// Where parsing goes on, and what the text before it stands for.
typedef struct {
    size_t position;
    StackId stack;
    ThreadId thread;
} Start;

static Start read_roots(Builder *builder, Str text, size_t first_end) {
    size_t second_end = frame_end(text, first_end + 1);
    Owner owner;
    size_t count = roots_recognise(str_slice(text, 0, first_end), str_slice(text, first_end + 1, second_end), &owner);
    size_t end = count == 2 ? second_end : first_end;
    return (Start){count ? end + 1 : 0, NO_ID, roots_thread(builder, &owner)};
}

// A start that may be known: the text up to and with a semicolon.
typedef struct {
    size_t length;
    WideHash hash;
} Guess;

typedef struct {
    Guess items[GUESSES_AT_ONCE];
    size_t count;
    size_t end;       // The next ones end before this.
    size_t first_end; // Of the first frame, which alone is no start, as the second can show it to be a process.
} Guesses;

// In a large table each look-up would wait for memory in turn, so the slots of several are asked for together.
static void guess_starts(const FoldedStacks *stacks, Str text, size_t count, Guesses *guesses) {
    for (guesses->count = 0; guesses->count < count;) {
        const char *semicolon = memrchr(text.ptr, ';', guesses->end);
        guesses->end = semicolon ? (size_t)(semicolon - text.ptr) : 0;
        if (guesses->end <= guesses->first_end)
            return;
        if (is_array_semicolon(text, guesses->end))
            continue;
        WideHash hash = prefix_hash(&stacks->hasher, guesses->end + 1);
        prefetch_slot(stacks, hash);
        guesses->items[guesses->count++] = (Guess){guesses->end + 1, hash};
    }
}

static Start find_start(const FoldedStacks *stacks, Builder *builder, Str text, Guesses *guesses) {
    do {
        for (size_t i = 0; i < guesses->count; i++) {
            const FoldedStack *known = find_known(stacks, guesses->items[i].hash);
            if (known)
                return (Start){guesses->items[i].length, known->stack, known->thread};
        }
        guess_starts(stacks, text, GUESSES_AT_ONCE, guesses);
    } while (guesses->count);
    return read_roots(builder, text, guesses->first_end);
}

FoldedStack *folded_stack_parse(FoldedStacks *stacks, Frames *frames, Str text) {
    prefix_hash_begin(&stacks->hasher, text);
    WideHash hash = prefix_hash(&stacks->hasher, text.len);
    prefetch_slot(stacks, hash);
    Guesses guesses = {.end = text.len, .first_end = frame_end(text, 0)};
    guess_starts(stacks, text, stacks->last_was_new ? FIRST_GUESSES : 0, &guesses);
    FoldedStack *known = find_known(stacks, hash);
    stacks->last_was_new = !known;
    if (known)
        return known;
    Start start = find_start(stacks, frames->builder, text, &guesses);
    // The builder refuses a stack that is too deep, so there is no need to read on.
    for (size_t added = 0; start.position < text.len && added <= LIMIT_STACK_DEPTH;) {
        size_t end = frame_end(text, start.position);
        if (end > start.position) {
            LocationId location = frames_parse_in_stack(frames, str_slice(text, start.position, end), end < text.len);
            start.stack = builder_stack(frames->builder, start.stack, location);
            if (start.position && end + 1 < text.len)
                add_known(stacks, end + 1, start.stack, start.thread);
            added++;
        }
        start.position = end + 1;
    }
    add_known(stacks, text.len, start.stack, start.thread);
    return &vec_last(&stacks->known);
}

void folded_stacks_free(FoldedStacks *stacks) {
    vec_free(&stacks->known);
    hashindex_free(&stacks->index);
    prefix_hash_free(&stacks->hasher);
}
