// What one sample record adds to the recording: a row for its event, or with leader sampling for several.
#pragma once

#include "core/model/builder.h"

typedef struct {
    EventId event;
    Sample sample; // Without its stack.
} RecordRow;

typedef VEC(RecordRow) RecordRows;

static inline void rows_emit(RecordRow *rows, size_t count, StackId stack, Builder *builder) {
    for (size_t i = 0; i < count; i++) {
        rows[i].sample.stack = stack;
        builder_sample(builder, rows[i].event, &rows[i].sample);
    }
}
