// The limits past which an input is refused. Each is far above real use; docs/formats.md lists them.
#pragma once

#include <stdint.h>

#define LIMIT_STACK_DEPTH 100000u                 // Frames in one stack, and levels of nesting in a tree or a trace.
#define LIMIT_NAME_BYTES (1u << 20)               // One function name or path.
#define LIMIT_LINE_BYTES (64u << 20)              // One line of a text format.
#define LIMIT_INLINE_DEPTH 1024u                  // Inlined calls at one address.
#define LIMIT_EVENTS 4096u                        // Events in one recording.
#define LIMIT_TABLE_ROWS 0x7fffffffu              // Samples, stacks or locations in one recording.
#define LIMIT_EXPORTED_FRAMES 1000000000u         // In all the different stacks of an export.
#define LIMIT_UNPACKED_BYTES ((uint64_t)64 << 30) // What one compressed input may unpack to,
#define LIMIT_UNPACK_RATIO 2000u                  // and its size as a multiple of the packed size,
#define LIMIT_UNPACK_GRACE ((uint64_t)256 << 20)  // once it is larger than this.
#define LIMIT_DOWNLOAD_BYTES ((uint64_t)16 << 30) // One file from a server or another host.
#define LIMIT_SECTION_BYTES ((uint64_t)4 << 30)   // One section or stream of a binary or a PDB, unpacked.
