// Turns the spellings of frames into a builder's locations, parsing each distinct one once.
#pragma once

#include "loaders/formats/common/format.h"
#include "loaders/formats/common/prefix_hash.h"
#include "loaders/formats/common/spelling.h"

// Collapsed stacks cannot hold a semicolon inside a name, so we write U+037E, which Unicode defines as the same.
#define FRAMES_SEMICOLON "\xcd\xbe"

// Its hash stands for the spelling, as comparing the text would wait for memory twice more.
typedef struct {
    WideHash hash;
    LocationId locations[2]; // As the innermost frame, and as a caller; NO_ID until needed.
} KnownFrame;

typedef struct {
    Builder *builder;
    bool bare_modules;
    bool marks_broken; // A frame such as BROKEN was seen, so the other stacks are complete.
    PrefixHasher hasher;
    HashIndex index;
    VEC(KnownFrame) known;
    StrBuf name, restored;
} Frames;

Frames frames_open(const Load *load);

// The offset of a caller is a return address, which lies after its call.
LocationId frames_parse_in_stack(Frames *frames, Str text, bool is_caller);

// For a node of a tree, which may be innermost in some samples and a caller in others.
static inline LocationId frames_parse(Frames *frames, Str text) {
    return frames_parse_in_stack(frames, text, false);
}

LocationId frames_add(Frames *frames, Spelling spelling);

// The child of `parent` that holds weight which a tree's rows do not account for.
StackId frames_left_out(Frames *frames, StackId parent);

void frames_close(Frames *frames);
