// The one sink that every loader feeds. It interns what it is given, so equal rows get equal ids, in order of first
// appearance. One thread uses a builder at a time.
#pragma once

#include "core/base/error.h"
#include "core/model/recording.h"

typedef struct Builder Builder;

Builder *builder_new(void);

// What has been built so far. Pointers into its tables last until the next call that adds to them.
const Recording *builder_recording(const Builder *builder);

// Starts an input file. Everything added from now on belongs to it.
void builder_begin_source(Builder *builder, const char *path, const char *format);

// The current source, for the loader to describe.
Source *builder_source(Builder *builder);

StrId builder_string(Builder *builder, Str text);
PRINTF_LIKE(3, 4) void builder_fact(Builder *builder, const char *label, const char *format, ...);

// Tells the user, in a sentence, what was skipped, repaired or assumed. Count repeats and say it once.
PRINTF_LIKE(2, 3) void builder_note(Builder *builder, const char *format, ...);

// Modules are the same if every field is. Where identities arrive after the samples, complete the row in place.
ModuleId builder_module(Builder *builder, const Module *module);
Module *builder_module_row(Builder *builder, ModuleId module);

// Unlike a name, the text may be of any length.
void builder_set_jit_map(Builder *builder, ModuleId module, Str text);

LocationId builder_location(Builder *builder, const Location *location);

// `parent` is NO_ID for the outermost frame.
StackId builder_stack(Builder *builder, StackId parent, LocationId location);

// The parent for the outermost known frame of a stack that does not reach its thread's root.
StackId builder_broken_root(Builder *builder, Cause cause, ModuleId blamed);

ThreadId builder_thread(Builder *builder, uint32_t pid, uint32_t tid, Str process, Str name);

// Adds an event. If an earlier source has one of the same name and unit, that one is returned and the samples merge.
EventId builder_event_measuring(Builder *builder, Measure measure, Str name, Unit unit, uint32_t flags);

// The same, where the name and the unit tell what it measures.
EventId builder_event(Builder *builder, Str name, Unit unit, uint32_t flags);

// For completing the flags and `lost_samples`.
Event *builder_event_row(Builder *builder, EventId event);

// Events added from now on never merge with earlier ones. This keeps the sides of a diff apart.
void builder_separate_events(Builder *builder);
void builder_set_diff(Builder *builder, EventId before, EventId after);

typedef struct {
    StackId stack;   // NO_ID for a sample without frames: it is kept, under a marked node.
    ThreadId thread; // NO_ID if unknown.
    double weight;   // Finite, and not negative.
    uint64_t time;   // Nanoseconds on any clock. Read only if the event has EVENT_HAS_TIME.
    uint64_t merged; // How many samples this stands for; 0 means one.
    uint64_t calls, memory;
    MemoryAccess access;
    Waker waker;
} Sample;

void builder_sample(Builder *builder, EventId id, const Sample *sample);

// Keeps an explanation that came with the input. Its texts are builder strings.
void builder_diagnosis(Builder *builder, const Diagnosis *diagnosis);

// Its time is on the clock of the samples.
void builder_lead(Builder *builder, const Lead *lead);

// False once a limit of bounds.h has been passed: a name's length, a stack's depth, or the rows of a table. The builder
// stays safe to use after that, and builder_finish fails, so a loader asks only in order to stop early.
bool builder_check(const Builder *builder, Error *error);

// A point to which the builder can go back, for a loader that has to start its source again. It is taken before the
// source has samples.
typedef struct {
    size_t facts, notes, modules, locations, stacks, threads, events, diagnoses;
    Source source;
} BuilderMark;

BuilderMark builder_mark(Builder *builder);
void builder_rewind(Builder *builder, const BuilderMark *mark);

// A copy with the same ids, which builder_finish makes a partial recording while the original goes on. Add only
// samples, facts and notes to it.
Builder *builder_fork(const Builder *builder);

// The same, but anything may be added to it. It therefore has a lineage of its own.
Builder *builder_branch(const Builder *builder);

// Empties the builder, which begins one source, and returns what it held, unfinished: times are as they were given.
Recording *builder_restart(Builder *builder);

// `watcher` is called between samples, after every few thousand, on the thread that adds them. NULL ends that.
typedef void BuilderWatcher(void *context, const Builder *builder);
void builder_watch(Builder *builder, BuilderWatcher *watcher, void *context);

// Both release the builder. The recording is the caller's to release.
Recording *builder_finish(Builder *builder, Error *error);
void builder_abandon(Builder *builder);
