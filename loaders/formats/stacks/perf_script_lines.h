// The lines that `perf script` prints. Which fields they have depends on perf's version and on -F, and a thread's name
// can look like any of them. So the layout is worked out once, from many lines, and each line is read by it.
#pragma once

#include "loaders/input/input.h"

// The fields of a sample's first line, in perf's order. A command may hold spaces, digits and colons.
enum {
    SCRIPT_COMMAND = 1 << 0,
    SCRIPT_IDS = 1 << 1, // TID or PID/TID.
    SCRIPT_CPU = 1 << 2,
    SCRIPT_MODE = 1 << 3,
    SCRIPT_DATE = 1 << 4,
    SCRIPT_TIME = 1 << 5,
    SCRIPT_PERIOD = 1 << 6,
    SCRIPT_EVENT = 1 << 7,
    SCRIPT_ANY_FIELD = 0xff
};

typedef struct {
    unsigned required, allowed; // SCRIPT_ fields.
    bool padded;                // Fields have perf's widths, which pasting can destroy.
    bool has_chains;            // Frames follow on lines of their own.
    bool has_tabs;              // Those lines start with a tab, as perf prints them.
    bool has_headers;           // False for chains with -F ip,sym,dso, which leaves only blank lines between samples.
    // The evidence: how many of the first lines there are, and how many are unmistakable.
    size_t lines, known_lines, frames, timed_headers;
} ScriptLayout;

typedef struct {
    unsigned fields;
    Str command, event;
    Str frame;         // The only frame of a sample without a call chain, or empty.
    uint32_t pid, tid; // NO_ID if not printed.
    uint64_t time, period;
} ScriptHeader;

// `[ADDRESS] [SYMBOL[+0xOFFSET]] [(FILE)]`.
typedef struct {
    Str symbol, file;
    uint64_t address;
    bool has_address;
    bool inlined; // perf prints "(inlined)" in place of the file.
} ScriptFrame;

ScriptLayout perf_script_find_layout(const Input *input);

// Both return false if the line is not of their kind.
bool perf_script_parse_header(const ScriptLayout *layout, Str line, ScriptHeader *header);
bool perf_script_parse_frame(Str line, ScriptFrame *frame);

// The text without the fields that perf prints after a sample's frames: registers, branches, instructions and pages.
Str perf_script_without_trailer(Str text);

// A line of -F +srcline: "  file.c:12" or, where there is none, "  module[address]".
bool perf_script_is_source_place(Str line);

// A line of -F +srccode: "|12   total += price;".
bool perf_script_is_source_code(Str line);
