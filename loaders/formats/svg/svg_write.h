// Writes a flame graph that needs no other file. Its boxes are drawn in plain SVG, for viewers that run no script; the
// script adds zoom and search, from the data that svg_data.h describes.
#pragma once

#include "loaders/formats/common/format.h"

bool svg_write(Analysis *analysis, FILE *out, Progress *progress, Error *error);
