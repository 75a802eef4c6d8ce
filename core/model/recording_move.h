// Starts a builder's tables afresh, for a recording that must forget. Whoever holds ids of the old tables passes them
// through here, which copies their rows into the new ones; what nobody asks for is gone.
#pragma once

#include "core/model/builder.h"

typedef struct {
    Builder *builder;
    Recording *old;
    uint32_t *modules, *locations, *stacks, *threads; // The new id for each old one, or NO_ID.
    IdVec path;
} RecordingMove;

// The builder, which has one source, keeps that with its facts, notes and events. It has no samples, and a new lineage.
RecordingMove recording_move_begin(Builder *builder);

// Each gives NO_ID for NO_ID.
StrId recording_move_string(RecordingMove *move, StrId id);
ModuleId recording_move_module(RecordingMove *move, ModuleId id);
LocationId recording_move_location(RecordingMove *move, LocationId id);
StackId recording_move_stack(RecordingMove *move, StackId id);
ThreadId recording_move_thread(RecordingMove *move, ThreadId id);
Waker recording_move_waker(RecordingMove *move, Waker waker);

// Adds a sample whose ids are old ones.
void recording_move_sample(RecordingMove *move, EventId event, Sample sample);

void recording_move_end(RecordingMove *move);

// A row of an event as the builder was given it.
Sample event_sample(const Event *event, size_t row);
