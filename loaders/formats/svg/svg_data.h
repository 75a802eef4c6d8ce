// The whole tree inside our own flame graphs. The graph's script draws from it, so zooming reveals boxes that were too
// narrow to draw, and we read it back without loss. In <metadata>:
//
//     <pw:frames>                 One line for each frame:
//       SPELLING tab NAME tab MODULE tab COLOUR
//     <pw:nodes event= unit=>     One line for each node but the root, in preorder; DEPTH counts from 0:
//       DEPTH FRAME SELF [SELF_BEFORE IS_NOISE]
#pragma once

#include "loaders/formats/common/counts.h"

// Zeroed, it is ready.
typedef struct {
    IdVec locations; // For each frame.
    IdVec path;
    Counts counts;
    Unit unit;
    StrBuf event;
    size_t bad_lines;
} SvgData;

void svg_data_read_frame(SvgData *data, Frames *frames, Str line);
void svg_data_read_node(SvgData *data, Frames *frames, Str line);

// Adds the event, or two for a diff, and releases the data. Returns false, and adds nothing, if there are no stacks.
bool svg_data_finish(SvgData *data, Frames *frames);
