// Reads trace-event JSON: as a format of its own, and for tools that can write it.
#pragma once

#include "loaders/formats/common/format.h"

bool trace_event_load(const Load *load, Error *error);
