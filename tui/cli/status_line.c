#include "tui/cli/status_line.h"

#include "core/base/fatal.h"
#include "core/base/str.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"

// The terminal's height when its last row was taken, or 0. Signal handlers have no other way to find it.
static volatile sig_atomic_t taken_row;

static void send_text(Str text) {
    while (text.len) {
        ssize_t length = write(STDERR_FILENO, text.ptr, text.len);
        if (length <= 0)
            return;
        text = str_skip(text, (size_t)length);
    }
}

static void give_row_back(void) {
    if (taken_row)
        send_text(STR(SAVE_CURSOR "\033[r\033[999;1H\033[2K" RESTORE_CURSOR));
    taken_row = 0;
}

static void suspend(int number) {
    give_row_back();
    signal(number, SIG_DFL);
    raise(number);
}

void status_line_show(const char *text) {
    struct winsize size;
    Str kind = str_from(getenv("TERM"));
    bool is_capable = kind.len > 0 && !str_is(kind, "dumb");
    bool is_in_foreground = tcgetpgrp(STDERR_FILENO) == getpgrp();
    bool has_room = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row >= 3 && size.ws_col >= 2;
    if (!is_capable || !is_in_foreground || !has_room)
        return;
    StrBuf codes = {0};
    if (taken_row != size.ws_row) {
        fatal_on_exit(give_row_back);
        signal(SIGTSTP, suspend);
        // Down and up again, which scrolls if the cursor is on the last row. Then only the rows above it scroll.
        strbuf_printf(&codes, "\033[J\033D\033M" SAVE_CURSOR "\033[1;%dr" RESTORE_CURSOR, size.ws_row - 1);
        taken_row = size.ws_row;
    }
    strbuf_printf(&codes, SAVE_CURSOR "\033[%d;1H\033[0;7m%.*s\033[m\033[K" RESTORE_CURSOR, size.ws_row,
                  size.ws_col - 1, text);
    send_text(strbuf_str(&codes));
    strbuf_free(&codes);
}

void status_line_remove(void) {
    if (taken_row)
        signal(SIGTSTP, SIG_DFL);
    give_row_back();
}
