// The two kinds of line that `perf script` prints. Which fields a line has depends on perf's version and on -F.
#pragma once

#include "core/base/str.h"

// `COMM [PID/]TID [[CPU]] [TIME:] [PERIOD] [EVENT:] [REST]`. A command may hold spaces, digits and colons.
typedef struct {
    Str command, event;
    Str rest;          // The only frame of a sample without a call chain, or a tracepoint's fields.
    uint32_t pid, tid; // NO_ID if not printed.
    uint64_t time, period;
    bool has_time, has_period;
} ScriptHeader;

// `[ADDRESS] [SYMBOL[+0xOFFSET]] [(FILE)]`.
typedef struct {
    Str symbol, file;
    uint64_t address;
    bool has_address;
    bool inlined; // perf prints "(inlined)" in place of the file.
} ScriptFrame;

// Both return false if the line is not of their kind.
bool perf_script_parse_header(Str line, ScriptHeader *header);
bool perf_script_parse_frame(Str line, ScriptFrame *frame);
