// The terminal: its modes, its size, and the signals that bear on it. It is restored on every way out of the process.
// A process has one, and only the thread that opened it may use it.
#pragma once

#include "core/base/error.h"

// Draws on standard output. Keys come from standard input if that is a terminal, and otherwise from /dev/tty.
// No other thread may be running. Returns false if the terminal cannot show a full screen.
bool terminal_open(bool mouse);
void terminal_close(void);

// True if the locale says that the terminal understands UTF-8.
bool terminal_is_unicode(void);

// Where keys are read, and where any thread may write a byte to end terminal_wait.
int terminal_key_fd(void);
int terminal_wake_fd(void);

// Waits for a wake-up, the timeout (-1 for none) or, if asked, a key; and serves resizing and suspension.
void terminal_wait(int milliseconds, bool for_keys);

// True if it needs a frame, as after it was resized or lent out.
bool terminal_is_stale(void);

// False while the link has yet to take what was drawn before, so that another frame would only queue behind it.
bool terminal_is_ready(void);

// A frame is drawn on a blank screen between these two. Only what differs from the last frame is sent.
void terminal_begin_frame(int *height, int *width);
void terminal_end_frame(void);

// Reads the size again, and has the next frame sent whole.
void terminal_repaint(void);

// Turns mouse reports on or off, and returns the new state.
bool terminal_toggle_mouse(void);

// Asks the terminal to put the text on its clipboard (OSC 52).
void terminal_copy(Str text);

// Lends the terminal to a program, found by PATH, until it ends. `arguments` is NULL-terminated and never reaches a
// shell. Fails if the program cannot be started or does not exit with status 0.
bool terminal_run(char *const *arguments, Error *error);
