// Turns the spellings of frames into a builder's locations, parsing each distinct one once.
#pragma once

#include "loaders/format.h"
#include "loaders/text/spelling.h"

// Collapsed stacks cannot hold a semicolon inside a name, so we write U+037E, which Unicode defines as the same.
#define FRAMES_SEMICOLON "\xcd\xbe"

typedef struct {
    Builder *builder;
    bool bare_modules;
    bool marks_broken; // A frame such as BROKEN was seen, so the other stacks are complete.
    StrPool spellings;
    IdVec locations; // For each spelling.
    StrBuf name, restored;
} Frames;

Frames frames_open(const Load *load);

LocationId frames_parse(Frames *frames, Str text);
LocationId frames_add(Frames *frames, Spelling spelling);

// The child of `parent` that holds weight which a tree's rows do not account for.
StackId frames_left_out(Frames *frames, StackId parent);

void frames_close(Frames *frames);
