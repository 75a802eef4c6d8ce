// A line of progress on the terminal's last row. The rows above it scroll as usual, so a command that shares the
// terminal neither spoils the line nor is spoilt by it. Nothing is shown unless standard error is a terminal and this
// process is in its foreground. The row is given back if the process is suspended or dies.
#pragma once

// The text is ASCII.
void status_line_show(const char *text);
void status_line_remove(void);
