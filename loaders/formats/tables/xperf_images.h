// Where an xperf dump says that modules were loaded, which turns the addresses of unnamed frames into offsets that a
// PDB can name. Zeroed, it is empty and ready.
#pragma once

#include "loaders/formats/common/frames.h"
#include "loaders/input/cells.h"

typedef struct {
    uint64_t base, end;
} ImageRange;

typedef struct {
    StrPool names; // In lower case.
    IdMap index;   // By process and name.
    VEC(ImageRange) ranges;
    StrBuf folded_name;
} XperfImages;

// Takes an I-Start row or one like it. An image of the same process and name gives way only if `replace`.
void xperf_images_add(XperfImages *images, const Cells *row, bool replace);

// The location of `Image!Function` in a process.
LocationId xperf_images_locate(XperfImages *images, Frames *frames, uint32_t pid, Str frame, bool is_caller);

void xperf_images_free(XperfImages *images);
