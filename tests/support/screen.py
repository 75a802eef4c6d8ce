"""Runs a program on a real pseudo-terminal and reads its screen through libvterm.

The explorer brackets every frame with the marks of synchronized output, and shows "[...]" at the end of its last line
while a job runs. So a test waits for a frame that answers its key and shows no job, and never for a length of time.
Like a terminal that knows those marks, it never sees half a frame.
"""
import ctypes
import ctypes.util
import fcntl
import functools
import os
import re
import select
import signal
import struct
import subprocess
import termios
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import pytest

from support.cli import PERFWALK

FRAME_BEGIN = b"\x1b[?2026h"
FRAME_END = b"\x1b[?2026l"
PATIENCE = int(os.environ.get("PERFWALK_PATIENCE", 60))
KEYS = {
    "Up": "\x1b[A", "Down": "\x1b[B", "Right": "\x1b[C", "Left": "\x1b[D", "Home": "\x1b[H", "End": "\x1b[F",
    "PgUp": "\x1b[5~", "PgDn": "\x1b[6~", "Delete": "\x1b[3~", "Shift-Tab": "\x1b[Z", "F1": "\x1bOP", "Enter": "\r",
    "Esc": "\x1b", "Backspace": "\x7f", "Tab": "\t", "Space": " ",
    **{f"Ctrl-{chr(64 + code)}": chr(code) for code in range(1, 27)},
}


class _Position(ctypes.Structure):
    _fields_ = [("row", ctypes.c_int), ("column", ctypes.c_int)]


class _Cell(ctypes.Structure):
    _fields_ = [("characters", ctypes.c_uint32 * 6), ("width", ctypes.c_byte), ("attributes", ctypes.c_uint32),
                ("ink", ctypes.c_uint8 * 4), ("paper", ctypes.c_uint8 * 4), ("spare", ctypes.c_uint8 * 16)]


class _Rectangle(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in ("top", "bottom", "left", "right")]


class Cell(NamedTuple):
    reverse: bool
    underline: bool
    paper: bytes | None


@functools.cache
def _libvterm() -> ctypes.CDLL:
    name = ctypes.util.find_library("vterm")
    if not name:
        pytest.skip("libvterm is not installed")
    library = ctypes.CDLL(name)
    library.vterm_new.restype = library.vterm_obtain_screen.restype = ctypes.c_void_p
    return library


def click(row: int, column: int, button: int = 0) -> str:
    """A mouse report, for a place counted from 0."""
    return f"\x1b[<{button};{column + 1};{row + 1}M"


class _Process(subprocess.Popen[bytes]):
    """Knows which signals it may die of: those that ask a program to end, and those that the test sent."""
    expected_signals: frozenset[int] = frozenset({signal.SIGINT, signal.SIGHUP, signal.SIGTERM})

    def send_signal(self, number: int) -> None:
        self.expected_signals |= {number}
        super().send_signal(number)

    def crash(self) -> int | None:
        """The signal that it died of unasked. A shell or ssh in front of perfwalk reports that as 128 and the number."""
        status = self.poll() or 0
        number = -status
        if status > 128 and cast(list[str], self.args)[0] != str(PERFWALK):
            number = status - 128
        return number if 0 < number < signal.NSIG and number not in self.expected_signals else None


class Screen:
    """A program on a terminal of its own. When the `with` block ends it is killed if need be, and a crash fails the test."""

    def __init__(self, command: Sequence[Any], size: tuple[int, int] = (80, 24), env: dict[str, str] | None = None,
                 **options: Any) -> None:
        self._library = _libvterm()
        self.columns, self.rows = size
        self._terminal = ctypes.c_void_p(self._library.vterm_new(self.rows, self.columns))
        self._library.vterm_set_utf8(self._terminal, 1)
        self._screen = ctypes.c_void_p(self._library.vterm_obtain_screen(self._terminal))
        self._library.vterm_screen_enable_altscreen(self._screen, 1)
        self._library.vterm_screen_reset(self._screen, 1)
        self.output = b""
        self._shown = 0
        self.master, self.slave = os.openpty()
        self._set_size()
        self.first_modes = self.modes()
        streams: dict[str, Any] = {"stdin": self.slave, "stdout": self.slave, "stderr": self.slave, **options}
        self.process = _Process(
            list(map(str, command)), env={**os.environ, "TERM": "xterm-256color", **(env or {})},
            start_new_session=True, preexec_fn=lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0), **streams)
        self._ended = os.pidfd_open(self.process.pid)

    def __enter__(self) -> "Screen":
        return self

    def __exit__(self, *failure: object) -> None:
        if self.process.poll() is None:
            self.process.expected_signals |= {signal.SIGKILL}
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        # A sanitizer's report may still be unread.
        while self._read(0):
            pass
        for descriptor in (self.master, self.slave, self._ended):
            os.close(descriptor)
        self._library.vterm_free(self._terminal)
        assert b"Sanitizer" not in self.output and b"runtime error:" not in self.output, self.output[-6000:].decode()
        assert not self.process.crash(), f"it died of signal {self.process.crash()}"

    def _set_size(self) -> None:
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", self.rows, self.columns, 0, 0))

    def modes(self) -> list[Any]:
        return termios.tcgetattr(self.slave)

    def unread_keys(self) -> int:
        return int(struct.unpack("i", fcntl.ioctl(self.slave, termios.FIONREAD, bytes(4)))[0])

    def _read(self, timeout: float) -> bool:
        """Takes some output. Returns False if the program has ended, or the time is up, without any."""
        if self.master not in select.select([self.master, self._ended], [], [], max(timeout, 0))[0]:
            return False
        arrived = os.read(self.master, 1 << 16)
        if not arrived:
            return False
        self.output += arrived
        # libvterm garbles a character that reaches it in two pieces.
        end = len(self.output.rstrip(bytes(range(0x80, 0x100))))
        piece, self._shown = self.output[self._shown:end], max(end, self._shown)
        self._library.vterm_input_write(self._terminal, piece, ctypes.c_size_t(len(piece)))
        return True

    def _is_within_frame(self) -> bool:
        return self.output.rfind(FRAME_BEGIN) > self.output.rfind(FRAME_END)

    def has_output(self) -> bool:
        return self._read(0)

    def wait(self, condition: Callable[[], object]) -> "Screen":
        deadline = time.monotonic() + PATIENCE
        while self._is_within_frame() or not condition():
            assert self._read(deadline - time.monotonic()), f"status {self.process.poll()}, screen:\n{self.text}"
        return self

    def wait_for(self, text: str) -> "Screen":
        return self.wait(lambda: text in self.text)

    def wait_for_frame(self, text: str) -> "Screen":
        """Waits for a whole frame that shows the text, even while a job runs."""
        return self.wait(lambda: self.output.endswith(FRAME_END) and text in self.text)

    def settle(self, since: int = 0) -> "Screen":
        """Waits for a frame that ends after `since` bytes of output, and shows no job."""
        return self.wait(lambda: len(self.output) > since and self.output.endswith(FRAME_END) and
                         not re.search(r"\[[A-Z][^]]*\]$", self.line(self.rows - 1)))

    def send(self, *keys: str) -> "Screen":
        """Sends keys at once, by name or as text, without waiting."""
        os.write(self.master, "".join(KEYS.get(key, key) for key in keys).encode())
        return self

    def press(self, *keys: str) -> "Screen":
        """Sends each key, or run of text, and waits for its answer.

        While samples arrive, their frame can pass for the answer. A test then waits for what the key should show.
        """
        for key in keys:
            since = len(self.output)
            self.send(key).settle(since)
        return self

    def cost(self, key: str) -> int:
        """The bytes that answer a key."""
        since = len(self.output)
        return len(self.press(key).output) - since

    def resize(self, columns: int, rows: int) -> "Screen":
        if (columns, rows) == (self.columns, self.rows):
            return self
        since = len(self.output)
        self.columns, self.rows = columns, rows
        self._library.vterm_set_size(self._terminal, rows, columns)
        self._set_size()
        return self.settle(since)

    def finish(self) -> int:
        """Waits for the program to end, and returns its status."""
        while self._read(PATIENCE):
            pass
        status = self.process.wait(PATIENCE)
        while self._read(0):
            pass
        return status

    def line(self, row: int) -> str:
        buffer = ctypes.create_string_buffer(self.columns * 24)
        length = self._library.vterm_screen_get_text(self._screen, buffer, ctypes.c_size_t(len(buffer)),
                                                     _Rectangle(row, row + 1, 0, self.columns))
        return buffer.raw[:length].decode(errors="replace").rstrip()

    @property
    def lines(self) -> list[str]:
        return [self.line(row) for row in range(self.rows)]

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def cell(self, row: int, column: int) -> Cell:
        cell = _Cell()
        self._library.vterm_screen_get_cell(self._screen, _Position(row, column), ctypes.byref(cell))
        default_paper = cell.paper[0] & 4
        return Cell(bool(cell.attributes & 32), bool(cell.attributes & 6), None if default_paper else bytes(cell.paper))

    def find(self, text: str) -> tuple[int, int]:
        """The row and column at which a text first stands."""
        for row, line in enumerate(self.lines):
            if text in line:
                return row, line.index(text)
        raise AssertionError(f"{text!r} is not on the screen:\n{self.text}")

    @property
    def cursor(self) -> str:
        """The first text in reverse video below the tabs, with single spaces."""
        for row in range(2, self.rows):
            columns = [column for column in range(self.columns) if self.cell(row, column).reverse]
            if columns:
                return " ".join(self.line(row)[columns[0]:columns[-1] + 1].split())
        return ""

    @property
    def body(self) -> list[str]:
        """The view's rows, without the bars, empty rows and repeated spaces."""
        rows = (" ".join(re.sub("[█▉▊▋▌▍▎▏]", " ", line).split()) for line in self.lines[2:-4])
        return [row for row in rows if row]

    @property
    def status(self) -> str:
        return self.line(self.rows - 2)


def explorer(*arguments: Any, **options: Any) -> Screen:
    """perfwalk with these arguments, not yet waited for."""
    return Screen([PERFWALK, *arguments], **options)
