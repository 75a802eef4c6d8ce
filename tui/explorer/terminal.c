#include "tui/explorer/terminal.h"

#include "core/base/fatal.h"
#include "core/base/process.h"
#include "tui/explorer/terminfo.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define MOUSE_ON "\033[?1000h\033[?1006h"
#define MOUSE_OFF "\033[?1006l\033[?1000l"
// Between these, a terminal that knows them holds back what it is sent, so that no half-drawn frame shows.
#define FRAME_BEGIN "\033[?2026h"
#define FRAME_END "\033[?2026l"

// Signal handlers must reach this, so it cannot be passed around.
static struct {
    SCREEN *screen;
    bool unicode, mouse;
    bool stale;    // The next frame is to be sent whole.
    bool emulator; // It ignores the private modes that it does not know.
    int key_fd, wake[2];
    int drawn_fd; // A copy of standard output, for all that is drawn.
    FILE *drawn;
    struct termios shell_modes;
    char reset_sequence[256]; // Undoes all that curses and we have switched on.
    atomic_bool taken, resized, continued, stop_asked;
} terminal;

static void write_all(int fd, const char *text) {
    for (size_t left = strlen(text); left > 0;) {
        ssize_t written = write(fd, text, left);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return;
        text += written;
        left -= (size_t)written;
    }
}

static void terminal_send(const char *text) {
    write_all(terminal.drawn_fd, text);
}

// On another thread this may run while a frame is being drawn, which must not reach the shell's screen. So the
// descriptor for drawing becomes one that cannot be written.
static void terminal_restore_at_exit(void) {
    if (!atomic_exchange(&terminal.taken, false))
        return;
    dup2(terminal.wake[0], terminal.drawn_fd);
    tcsetattr(terminal.key_fd, TCSANOW, &terminal.shell_modes);
    // A link that has stalled must not keep the process from ending.
    struct pollfd out = {STDOUT_FILENO, POLLOUT, 0};
    if (poll(&out, 1, 200) > 0)
        write_all(STDOUT_FILENO, terminal.reset_sequence);
}

static void terminal_on_signal(int number) {
    int saved = errno;
    if (number == SIGWINCH)
        atomic_store(&terminal.resized, true);
    else if (number == SIGCONT)
        atomic_store(&terminal.continued, true);
    else
        atomic_store(&terminal.stop_asked, true);
    (void)!write(terminal.wake[1], "", 1);
    errno = saved;
}

static void terminal_handle(int number, void (*handler)(int), struct sigaction *previous) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigaction(number, &action, previous);
}

// Any other character set is drawn as ASCII.
static bool terminal_choose_locale(void) {
    if (strcmp(nl_langinfo(CODESET), "UTF-8") == 0)
        return true;
    setlocale(LC_CTYPE, "C");
    return false;
}

static void terminal_prepare_reset(void) {
    // CAN ends a sequence that was cut short; the scrolling region is reset in case a scroll was.
    StrBuf text = {0};
    if (terminal.emulator)
        strbuf_add_text(&text, "\030" FRAME_END MOUSE_OFF "\033[r\033[999B");
    const char *capabilities[] = {"sgr0", "cnorm", "rmcup"};
    for (size_t i = 0; i < COUNT_OF(capabilities); i++) {
        Str sequence = str_from(tigetstr(capabilities[i]));
        strbuf_add(&text, str_slice(sequence, 0, str_find(sequence, "$<")));
    }
    snprintf(terminal.reset_sequence, sizeof terminal.reset_sequence, "%s", strbuf_text(&text));
    strbuf_free(&text);
}

void terminal_repaint(void) {
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
        resize_term(size.ws_row, size.ws_col);
    clearok(curscr, TRUE);
    terminal.stale = true;
}

static void terminal_take(void) {
    struct termios modes = terminal.shell_modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO | IEXTEN);
    modes.c_lflag |= ISIG | NOFLSH;
    modes.c_iflag &= ~(tcflag_t)(ICRNL | IXON);
    modes.c_oflag &= ~(tcflag_t)ONLCR;
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    tcsetattr(terminal.key_fd, TCSADRAIN, &modes);
    atomic_store(&terminal.taken, true);
    def_prog_mode();
    if (terminal.mouse)
        terminal_send(MOUSE_ON);
    terminal_repaint();
}

static void terminal_give_back(void) {
    if (terminal.mouse)
        terminal_send(MOUSE_OFF);
    endwin();
    fflush(terminal.drawn);
    tcsetattr(terminal.key_fd, TCSADRAIN, &terminal.shell_modes);
    atomic_store(&terminal.taken, false);
}

static bool terminal_connect(void) {
    terminal.key_fd =
        isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open("/dev/tty", O_RDWR | O_CLOEXEC);
    if (terminal.key_fd < 0)
        return false;
    if (tcgetattr(terminal.key_fd, &terminal.shell_modes) == 0 && pipe2(terminal.wake, O_NONBLOCK | O_CLOEXEC) == 0)
        return true;
    close(terminal.key_fd);
    return false;
}

bool terminal_open(bool mouse) {
    if (!terminal_connect())
        return false;
    fatal_on_exit(terminal_restore_at_exit);
    // curses leaves alone the signals that already have a handler.
    terminal_handle(SIGWINCH, terminal_on_signal, NULL);
    terminal_handle(SIGCONT, terminal_on_signal, NULL);
    terminal_handle(SIGTSTP, terminal_on_signal, NULL);

    terminal.unicode = terminal_choose_locale();
    fflush(stdout);
    terminal.drawn_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    terminal.drawn = fdopen(terminal.drawn_fd, "w");
    terminal.screen = terminal.drawn ? terminfo_start(terminal.drawn) : NULL;
    if (!terminal.screen) {
        terminal_close();
        return false;
    }
    terminal.emulator = tigetstr("kmous") != NULL;
    terminal.mouse = mouse && terminal.emulator;
    terminal_prepare_reset();
    terminal_take();
    typeahead(-1);
    leaveok(stdscr, TRUE);
    idlok(stdscr, TRUE);
    curs_set(0);
    return true;
}

// The wake-up pipe stays open: workers that were not waited for may still write to it.
void terminal_close(void) {
    if (terminal.screen) {
        terminal_give_back();
        delscreen(terminal.screen);
    }
    if (terminal.drawn)
        fclose(terminal.drawn);
    terminal_handle(SIGTSTP, SIG_DFL, NULL);
    close(terminal.key_fd);
}

bool terminal_is_unicode(void) {
    return terminal.unicode;
}

int terminal_key_fd(void) {
    return terminal.key_fd;
}

int terminal_wake_fd(void) {
    return terminal.wake[1];
}

static void terminal_stop(void) {
    terminal_give_back();
    terminal_handle(SIGTSTP, SIG_DFL, NULL);
    raise(SIGTSTP);
    terminal_handle(SIGTSTP, terminal_on_signal, NULL);
    terminal_take();
}

void terminal_wait(int milliseconds, bool for_keys) {
    struct pollfd sources[] = {{for_keys ? terminal.key_fd : -1, POLLIN, 0}, {terminal.wake[0], POLLIN, 0}};
    while (poll(sources, COUNT_OF(sources), milliseconds) < 0 && errno == EINTR)
        continue;
    char bytes[64];
    while (read(terminal.wake[0], bytes, sizeof bytes) > 0)
        continue;
    if (atomic_exchange(&terminal.stop_asked, false))
        terminal_stop();
    // After SIGSTOP, which cannot be caught, the shell has set its own modes.
    if (atomic_exchange(&terminal.continued, false))
        terminal_take();
    if (atomic_exchange(&terminal.resized, false))
        terminal_repaint();
}

bool terminal_is_stale(void) {
    return terminal.stale;
}

bool terminal_is_ready(void) {
    int queued = 0;
    struct pollfd out = {STDOUT_FILENO, POLLOUT, 0};
    return poll(&out, 1, 0) != 0 && (ioctl(STDOUT_FILENO, TIOCOUTQ, &queued) != 0 || queued == 0);
}

void terminal_begin_frame(int *height, int *width) {
    terminal.stale = false;
    erase();
    getmaxyx(stdscr, *height, *width);
}

void terminal_end_frame(void) {
    if (terminal.emulator)
        terminal_send(FRAME_BEGIN);
    refresh();
    if (terminal.emulator)
        terminal_send(FRAME_END);
}

bool terminal_toggle_mouse(void) {
    if (!terminal.emulator)
        return false;
    terminal.mouse = !terminal.mouse;
    terminal_send(terminal.mouse ? MOUSE_ON : MOUSE_OFF);
    return terminal.mouse;
}

static void base64_add(StrBuf *out, Str text) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
    for (size_t at = 0; at < text.len; at += 3) {
        size_t count = MIN(text.len - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)(uint8_t)text.ptr[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            strbuf_add_char(out, digits[i <= count ? group >> (18 - 6 * i) & 63 : 64]);
    }
}

void terminal_copy(Str text) {
    StrBuf sequence = {0};
    strbuf_add_text(&sequence, "\033]52;c;");
    base64_add(&sequence, text);
    strbuf_add_char(&sequence, '\a');
    terminal_send(strbuf_text(&sequence));
    strbuf_free(&sequence);
}

// Unlike SIG_IGN, a handler is not inherited by the program.
static void terminal_ignore_signal(int number) {
    (void)number;
}

static bool terminal_spawn_and_wait(char *const *arguments, Error *error) {
    ProcessPlan plan = {.arguments = (const char *const *)arguments, .input = PROCESS_FD(terminal.key_fd)};
    int status = process_run(&plan, NULL, NULL, NULL);
    if (status < 0)
        return error_set(error, NULL, "cannot run %s: %s", arguments[0], strerror(errno));
    return status == 0 || error_set(error, NULL, "%s failed", arguments[0]);
}

bool terminal_run(char *const *arguments, Error *error) {
    terminal_give_back();
    struct sigaction interrupt, quit, stop;
    terminal_handle(SIGINT, terminal_ignore_signal, &interrupt);
    terminal_handle(SIGQUIT, terminal_ignore_signal, &quit);
    terminal_handle(SIGTSTP, SIG_DFL, &stop);
    bool done = terminal_spawn_and_wait(arguments, error);
    sigaction(SIGINT, &interrupt, NULL);
    sigaction(SIGQUIT, &quit, NULL);
    sigaction(SIGTSTP, &stop, NULL);
    terminal_take();
    return done;
}
