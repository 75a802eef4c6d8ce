#include "loaders/input/pace.h"

bool pace_step(Pace *pace, size_t position) {
    if (pace->input)
        input_release(pace->input, pace->released, position);
    pace->released = position;
    return progress_set(pace->progress, position);
}
