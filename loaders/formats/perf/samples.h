// The second of the two passes over a file: it adds the events and their samples to the recording.
#pragma once

#include "loaders/formats/perf/tasks.h"

bool samples_read(const Load *load, const PerfFile *file, Survey *survey, Tasks *tasks, Error *error);
