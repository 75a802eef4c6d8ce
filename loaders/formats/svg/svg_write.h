// Flame graphs as we write them.
#pragma once

#include "loaders/formats/common/format.h"

// Writes a flame graph that needs no other file. Its boxes are drawn in plain SVG, for viewers that run no script; the
// script adds zoom and search, from the data that svg_data.h describes.
bool svg_write(Analysis *analysis, FILE *out, Progress *progress, Error *error);

// The JavaScript of our flame graphs: zoom, search, and for a diff the choice of side. It is the same in every graph,
// and it puts names on the page only as text nodes, so nothing from a profile can become code or markup.
extern const char svg_script[];
