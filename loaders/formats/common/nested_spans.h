// Turns the beginnings and ends of calls into samples: one for each stretch that a call spends in itself. A track is
// a run of calls that nest, such as those of one thread. Its marks may come in any order.
#pragma once

#include "loaders/formats/common/format.h"

// No mark lies further from zero than this, so that the sum of any two fits in 64 bits.
#define TRACK_TIME_LIMIT 4e18

typedef struct {
    double start, end;   // In the event's unit.
    LocationId location; // NO_ID for an end that does not say what it ends.
    uint32_t order;      // Its place in the file, which decides between equal times.
    uint32_t depth;      // Once begins and ends are paired: how many paired calls enclose this one.
    bool is_end;
} TrackMark;

typedef VEC(TrackMark) TrackMarks;

typedef struct {
    EventId event;
    ThreadId thread;
    TrackMarks edges; // Begins and ends.
    TrackMarks whole; // Calls that came with their duration.
} Track;

// A zeroed Tracks is ready.
typedef struct {
    VEC(Track) list;
    double earliest; // Of all marks, or 0 if that is earlier.
} Tracks;

// Returns the new track's index. Its event and thread may be filled in later.
uint32_t tracks_add(Tracks *tracks, EventId event, ThreadId thread);

void tracks_begin(Tracks *tracks, uint32_t track, double time, LocationId location);
void tracks_end(Tracks *tracks, uint32_t track, double time, LocationId location);
void tracks_call(Tracks *tracks, uint32_t track, double start, double end, LocationId location);

// Adds the samples, and a note for each kind of repair. `origin` is the input's own time at the marks' zero. With
// `count_calls`, each call counts in its first sample. Fails when cancelled or past a limit.
bool tracks_emit(Tracks *tracks, const Load *load, int64_t origin, bool count_calls, Error *error);

void tracks_free(Tracks *tracks);
