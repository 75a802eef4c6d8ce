// One line of -Ztime-passes output, in any form that rustc has printed:
//
//     time: 0.026 NAME                                       no memory figures
//     time: 0.007; rss: 55MB NAME                            until 2020, at first indented by depth
//     time:   0.005; rss:   53MB ->   67MB (  +15MB) NAME
//     time: {"pass":"NAME","time":0.005,"rss_start":53000000,"rss_end":67000000}
#pragma once

#include "loaders/formats/rustc/units/build.h"

typedef struct {
    Str name; // Points into the line.
    Str crate_hint;
    int64_t duration, rss_start, rss_end;
    size_t indent;
    bool rounded;
} TimeLine;

typedef enum {
    TIME_LINE_NONE,
    TIME_LINE_DAMAGED,
    TIME_LINE_READ
} TimeLineResult;

// What a terminal would show of a captured line: without colours, and without what a carriage return overwrote.
// The result points into `line` or `scratch`.
Str time_line_clean(Str line, StrBuf *scratch);

// The time line may follow other text, such as a timestamp.
TimeLineResult time_line_parse(Str line, TimeLine *parsed);

Pass time_line_pass(const TimeLine *parsed, RustBuild *build);
