#include "tui/explorer/keyboard.h"

#include "core/base/clock.h"
#include "core/base/utf8.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum {
    ESCAPE = 0x1b,
    // An escape byte with nothing after it for this long is the Esc key.
    ESCAPE_MILLISECONDS = 15,
    // Anything else that has begun is surely a sequence, split by a slow link.
    SEQUENCE_MILLISECONDS = 500,
    LONGEST_SEQUENCE = 32
};

static void key_name(Key *key, const char *name) {
    snprintf(key->name, sizeof key->name, "%s", name);
}

static void key_from_mouse(Key *key, unsigned button, unsigned column, unsigned row) {
    const unsigned modifiers = 4 | 8 | 16;
    button &= ~modifiers;
    if (button == 0)
        key_name(key, "Click");
    else if (button == 64)
        key_name(key, "WheelUp");
    else if (button == 65)
        key_name(key, "WheelDown");
    key->column = (int)MIN(column, 0xffffu) - 1;
    key->row = (int)MIN(row, 0xffffu) - 1;
}

static unsigned parameter_next(Str *parameters) {
    uint64_t value;
    return str_to_u64(str_cut(parameters, ';'), 10, &value) && value <= 0xffff ? (unsigned)value : 0;
}

static void key_from_sequence(Key *key, Str parameters, char final) {
    static const char *const by_letter[128] = {['A'] = "Up",  ['B'] = "Down", ['C'] = "Right",     ['D'] = "Left",
                                               ['F'] = "End", ['H'] = "Home", ['Z'] = "Shift-Tab", ['P'] = "F1"};
    static const char *const by_number[] = {
        [1] = "Home", [3] = "Delete", [4] = "End", [5] = "PgUp", [6] = "PgDn", [7] = "Home", [8] = "End", [11] = "F1"};
    if (str_eat(&parameters, "<")) {
        unsigned button = parameter_next(&parameters), column = parameter_next(&parameters);
        if (final == 'M')
            key_from_mouse(key, button, column, parameter_next(&parameters));
        return;
    }
    unsigned number = parameter_next(&parameters);
    const char *name = by_letter[final & 127];
    if (final == '~' && number < COUNT_OF(by_number))
        name = by_number[number];
    key_name(key, name ? name : "");
}

// The decoders return how many bytes the key takes, or 0 if more must come. An unknown key is left without a name.
static size_t decode_sequence(Str bytes, Key *key) {
    const uint8_t *raw = (const uint8_t *)bytes.ptr;
    if (str_starts(bytes, "\033[M")) { // The old mouse report: three bytes, each offset by 32.
        if (bytes.len < 6)
            return 0;
        key_from_mouse(key, raw[3] - 32u, raw[4] - 32u, raw[5] - 32u);
        return 6;
    }
    for (size_t at = 2; at < bytes.len; at++) {
        if (raw[at] < ' ' || raw[at] > '~' || at == LONGEST_SEQUENCE)
            return at;
        if (raw[at] >= '@') {
            key_from_sequence(key, str_slice(bytes, 2, at), bytes.ptr[at]);
            return at + 1;
        }
    }
    return 0;
}

static size_t character_length(uint8_t lead) {
    if (lead >= 0xf0)
        return 4;
    if (lead >= 0xe0)
        return 3;
    return lead >= 0xc2 ? 2 : 1;
}

static size_t decode_character(Str bytes, Key *key) {
    uint8_t lead = (uint8_t)bytes.ptr[0];
    if (bytes.len < character_length(lead))
        return 0;
    Str rest = bytes;
    uint32_t character = utf8_next(&rest);
    size_t length = bytes.len - rest.len;
    if (utf8_printable(character)) {
        key->character = character;
        snprintf(key->name, sizeof key->name, "%.*s",
                 STR_ARG(lead == ' ' ? STR("Space") : str_slice(bytes, 0, length)));
    }
    return length;
}

static size_t decode(Str bytes, Key *key) {
    static const char *const controls[128] = {['\r'] = "Enter",     ['\n'] = "Enter",    ['\t'] = "Tab",
                                              ['\b'] = "Backspace", [127] = "Backspace", [ESCAPE] = "Esc"};
    uint8_t first = (uint8_t)bytes.ptr[0];
    if (first == ESCAPE && bytes.len == 1)
        return 0;
    if (first == ESCAPE && (bytes.ptr[1] == '[' || bytes.ptr[1] == 'O'))
        return decode_sequence(bytes, key);
    if (first < 128 && controls[first])
        key_name(key, controls[first]);
    else if (first < ' ')
        snprintf(key->name, sizeof key->name, "Ctrl-%c", first + '@');
    else
        return decode_character(bytes, key);
    return 1;
}

static bool keyboard_fill(Keyboard *keyboard) {
    struct pollfd source = {keyboard->fd, POLLIN, 0};
    if (keyboard->lost || poll(&source, 1, 0) <= 0)
        return false;
    keyboard->end -= keyboard->start;
    memmove(keyboard->bytes, keyboard->bytes + keyboard->start, keyboard->end);
    keyboard->start = 0;
    ssize_t count = read(keyboard->fd, keyboard->bytes + keyboard->end, sizeof keyboard->bytes - keyboard->end);
    if (count <= 0) {
        keyboard->lost = count == 0 || (errno != EINTR && errno != EAGAIN);
        return false;
    }
    keyboard->end += (size_t)count;
    keyboard->read_at = clock_milliseconds();
    return true;
}

static Str keyboard_pending(const Keyboard *keyboard) {
    return (Str){keyboard->bytes + keyboard->start, keyboard->end - keyboard->start};
}

int keyboard_timeout(const Keyboard *keyboard) {
    Str pending = keyboard_pending(keyboard);
    if (pending.len == 0)
        return -1;
    int64_t deadline = keyboard->read_at + (str_is(pending, "\033") ? ESCAPE_MILLISECONDS : SEQUENCE_MILLISECONDS);
    int64_t left = deadline - clock_milliseconds();
    return (int)MAX(left, 0);
}

bool keyboard_next(Keyboard *keyboard, Key *key) {
    for (;;) {
        *key = (Key){0};
        Str pending = keyboard_pending(keyboard);
        size_t length = pending.len ? decode(pending, key) : 0;
        if (length == 0) {
            if (keyboard_fill(keyboard))
                continue;
            if (keyboard_timeout(keyboard) != 0)
                return false;
            pending = keyboard_pending(keyboard);
            length = pending.len;
            key_name(key, str_is(pending, "\033") ? "Esc" : "");
        }
        keyboard->start += length;
        if (key->name[0])
            return true;
    }
}
