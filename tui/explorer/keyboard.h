// Turns the terminal's bytes into keys and mouse events. It reads the sequences that terminals really send, whatever
// TERM claims, and never blocks.
#pragma once

#include "core/base/str.h"

typedef struct {
    char name[12];      // As the key table spells it: "j", "Up", "Ctrl-L"; or "Click", "WheelUp", "WheelDown".
    uint32_t character; // What it types, or 0.
    int row, column;    // Of a mouse event, from 0.
} Key;

// Set `fd` and zero the rest.
typedef struct {
    int fd;
    char bytes[4096];
    size_t start, end;
    int64_t read_at;
    bool lost; // The terminal has gone.
} Keyboard;

// Takes the next key that has arrived whole.
bool keyboard_next(Keyboard *keyboard, Key *key);

// How many milliseconds to wait for the rest of a sequence before asking again; -1 if none has begun.
int keyboard_timeout(const Keyboard *keyboard);

static inline bool key_is(const Key *key, const char *name) {
    return strcmp(key->name, name) == 0;
}
