// The boxes of a flame graph from inferno or flamegraph.pl, and the tree that their places imply.
#pragma once

#include "loaders/formats/common/counts.h"

typedef struct {
    double x, y, width; // In any unit, the same for all boxes.
    double total;
    StrId name;
} Box;

// Zeroed, it is empty and ready.
typedef struct {
    VEC(Box) boxes;
    StrPool names;
    StrId unit; // The word after the counts, such as "samples".
    bool shows_change;
} SvgBoxes;

// Adds the box unless its title is not of the form "NAME (1,639 samples, 8.06%)".
void svg_boxes_add(SvgBoxes *boxes, Str title, double x, double y, double width);

// Adds the stacks and their event to the builder. Returns false if there are none.
bool svg_boxes_finish(SvgBoxes *boxes, Frames *frames);

void svg_boxes_free(SvgBoxes *boxes);
