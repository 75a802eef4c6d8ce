// The report of `perfwalk waits`, and the words that it shares with the explorer. Texts are whole, and not yet inert.
#pragma once

#include "core/query/waits.h"
#include "core/report/printer.h"

// The analysis is of wall-time, and has its owners.
void waits_report(const Printer *printer, const Analysis *analysis);

// Adds a thread's name, or for several "pool (8)".
void waits_describe_thread(const Analysis *analysis, ThreadId thread, uint32_t count, StrBuf *out);

// Adds "main.c:12", if the file is known.
void waits_describe_line(const Analysis *analysis, StrId file, uint32_t line, StrBuf *out);

// Adds "woken by feeder", "lock held by holder", or "ended by a timer or an interrupt".
void waits_describe_ender(const Analysis *analysis, const WaitEnder *ender, StrBuf *out);

// Adds "unlock (a.c:9) < work (a.c:20) < ...": at most `most` frames, innermost first, each name within `width`.
void waits_describe_stack(const Analysis *analysis, const WaitPlace *place, size_t most, size_t width, StrBuf *out);

// Why a row has no ender, as a sentence; empty where none is to be expected.
const char *waits_describe_no_ender(const Analysis *analysis, const WaitRow *row);
