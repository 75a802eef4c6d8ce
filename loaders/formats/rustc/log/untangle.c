#include "loaders/formats/rustc/log/matching.h"

#include "loaders/formats/rustc/log/odds.h"

#define OPEN_LIMIT 128      // Compilers that run at once. Beyond that, the one silent longest is taken to have died.
#define WIDEST_BEAM 96      // Readings that are followed at once,
#define NARROWEST_BEAM 12   // and as few in a huge log,
#define BEAM_BUDGET 1200000 // so that readings times lines stays near this.
#define COST_MARGIN 14.0f   // A reading that is this far behind the best is dropped.
#define UNFINISHED_COST 10.0f
#define LEARNING_LINES 3000
#define LEARNING_ROUNDS 4
#define SETTLE_LINES 4096 // After this many lines the best reading is final, which bounds memory.

// Readings share the tracks that they agree on.
typedef struct {
    CompilerTrack track;
    uint64_t hash;
    uint32_t costed_step; // `cost` is for this step.
    float cost;
} SharedTrack;

// One way to explain the lines so far.
typedef struct {
    float cost;
    uint32_t choice; // Its latest.
    uint64_t hash;   // The sum of its open tracks' hashes.
    uint32_t count;
    uint32_t open[OPEN_LIMIT]; // By the time of their last line.
} Reading;

typedef struct {
    uint32_t previous, owner;
} Choice;

// Gives the next line to a reading's track at `place`, or to a new one if that is its count.
typedef struct {
    float cost;
    uint16_t reading, place;
} Move;

typedef struct {
    const Steps *steps;
    const Odds *odds;
    size_t width, count;
    Reading *readings, *successors; // Best first.
    VEC(SharedTrack) tracks;
    VEC(Choice) choices;
    VEC(Move) moves;
    IdVec advanced; // For each track, its successor by the current line; the last is for a new track.
    uint32_t *owners;
} Search;

static float track_cost(Search *search, uint32_t id, uint32_t step) {
    SharedTrack *shared = &search->tracks.items[id];
    if (shared->costed_step != step) {
        shared->costed_step = step;
        shared->cost = odds_cost(search->odds, &shared->track, step);
        search->advanced.items[id] = NO_ID;
    }
    return shared->cost;
}

static uint32_t add_track(Search *search, const CompilerTrack *track) {
    vec_push(&search->tracks, (SharedTrack){*track, track_hash(track), NO_ID, 0});
    vec_push(&search->advanced, NO_ID);
    return (uint32_t)search->tracks.count - 1;
}

// CompilerTrack 0 has printed nothing.
static uint32_t track_at(const Reading *reading, uint32_t place) {
    return place < reading->count ? reading->open[place] : 0;
}

static int compare_moves(const void *left, const void *right) {
    const Move *a = left, *b = right;
    if (a->cost != b->cost)
        return COMPARE(a->cost, b->cost);
    return a->reading != b->reading ? COMPARE(a->reading, b->reading) : COMPARE(a->place, b->place);
}

static void list_moves(Search *search, uint32_t step) {
    float best = COST_IMPOSSIBLE;
    search->moves.count = 0;
    for (size_t i = 0; i < search->count; i++) {
        const Reading *reading = &search->readings[i];
        for (uint32_t place = reading->count + 1; place-- > 0;) {
            float cost = reading->cost + track_cost(search, track_at(reading, place), step);
            if (cost < best + COST_MARGIN)
                vec_push(&search->moves, (Move){cost, (uint16_t)i, (uint16_t)place});
            best = MIN(best, cost);
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < search->moves.count; i++)
        if (search->moves.items[i].cost < best + COST_MARGIN)
            search->moves.items[kept++] = search->moves.items[i];
    search->moves.count = kept;
    vec_sort(&search->moves, compare_moves);
}

static uint32_t advance_track(Search *search, uint32_t id, uint32_t step) {
    if (search->advanced.items[id] == NO_ID) {
        CompilerTrack track = search->tracks.items[id].track;
        track_advance(&track, search->steps, step);
        uint32_t successor = add_track(search, &track);
        search->advanced.items[id] = successor;
    }
    return search->advanced.items[id];
}

// Makes the move's reading, unless a better one with the same future is among the first `count` successors.
static bool make_move(Search *search, Move move, uint32_t step, size_t count) {
    const Reading *from = &search->readings[move.reading];
    uint32_t after = advance_track(search, track_at(from, move.place), step);
    bool stays_open = !search->steps->stages[search->steps->steps[step].stage].ends;
    uint32_t dropped = move.place == OPEN_LIMIT ? 0 : move.place;
    uint64_t hash = from->hash + (stays_open ? search->tracks.items[after].hash : 0) -
                    (dropped < from->count ? search->tracks.items[from->open[dropped]].hash : 0);
    for (size_t i = 0; i < count; i++)
        if (search->successors[i].hash == hash)
            return false;
    Reading *to = &search->successors[count];
    to->cost = move.cost - search->moves.items[0].cost;
    to->hash = hash;
    to->count = 0;
    for (uint32_t place = 0; place < from->count; place++)
        if (place != dropped)
            to->open[to->count++] = from->open[place];
    if (stays_open)
        to->open[to->count++] = after;
    to->choice = (uint32_t)search->choices.count;
    vec_push(&search->choices, (Choice){from->choice, search->tracks.items[after].track.first_step});
    return true;
}

static void read_step(Search *search, uint32_t step) {
    list_moves(search, step);
    size_t count = 0;
    for (size_t i = 0; i < search->moves.count && count < search->width; i++)
        count += make_move(search, search->moves.items[i], step, count);
    Reading *former = search->readings;
    search->readings = search->successors;
    search->successors = former;
    search->count = count;
}

// Makes one reading of the steps before `end` final, and forgets all else.
static void settle_on(Search *search, size_t chosen, size_t end) {
    Reading reading = search->readings[chosen];
    for (uint32_t choice = reading.choice; choice != NO_ID; choice = search->choices.items[choice].previous)
        search->owners[--end] = search->choices.items[choice].owner;
    CompilerTrack open[OPEN_LIMIT];
    for (uint32_t place = 0; place < reading.count; place++)
        open[place] = search->tracks.items[reading.open[place]].track;
    search->tracks.count = search->advanced.count = 1;
    search->choices.count = 0;
    for (uint32_t place = 0; place < reading.count; place++)
        reading.open[place] = add_track(search, &open[place]);
    reading.choice = NO_ID;
    search->readings[0] = reading;
    search->count = 1;
}

static size_t best_ending(const Search *search, bool complete) {
    size_t best = 0;
    for (size_t i = 1; complete && i < search->count; i++) {
        const Reading *a = &search->readings[i], *b = &search->readings[best];
        if (a->cost + UNFINISHED_COST * (float)a->count < b->cost + UNFINISHED_COST * (float)b->count)
            best = i;
    }
    return best;
}

// Fills `owners` for the first `count` steps.
static bool search_run(Search *search, size_t count, bool complete, Progress *progress) {
    search->tracks.count = search->advanced.count = 0;
    add_track(search, &(CompilerTrack){0});
    search->readings[0] = (Reading){.choice = NO_ID};
    search->count = 1;
    search->width = MAX(MIN(BEAM_BUDGET / search->steps->count, WIDEST_BEAM), NARROWEST_BEAM);
    for (uint32_t step = 0; step < count; step++) {
        if (step % SETTLE_LINES == 0)
            settle_on(search, 0, step);
        if (step % 256 == 0 && !progress_add(progress, MIN(256, count - step)))
            return false;
        read_step(search, step);
    }
    settle_on(search, best_ending(search, complete), count);
    return true;
}

static bool find_owners(const Steps *steps, bool complete, uint32_t *owners, Progress *progress) {
    Odds *odds = odds_new(steps);
    Search search = {.steps = steps, .odds = odds, .owners = owners};
    search.readings = memory_alloc(WIDEST_BEAM, sizeof(Reading));
    search.successors = memory_alloc(WIDEST_BEAM, sizeof(Reading));
    size_t sample = MIN(steps->count, LEARNING_LINES);
    progress_begin(progress, "Untangling compilers", LEARNING_ROUNDS * sample + steps->count);
    bool going = true;
    for (size_t round = 0; going && round < LEARNING_ROUNDS; round++) {
        going = search_run(&search, sample, complete && sample == steps->count, progress);
        if (going)
            odds_learn(odds, owners, sample);
    }
    going = going && search_run(&search, steps->count, complete, progress);
    free(search.readings);
    free(search.successors);
    vec_free(&search.tracks);
    vec_free(&search.choices);
    vec_free(&search.moves);
    vec_free(&search.advanced);
    odds_free(odds);
    return going;
}

// If no pass comes twice between one total and the next, the compilers ran one after another.
static bool find_serial_owners(const Steps *steps, uint32_t *owners) {
    CompilerTrack track = {0};
    for (uint32_t step = 0; step < steps->count; step++) {
        if (!track_admits(&track, steps, step))
            return false;
        track_advance(&track, steps, step);
        owners[step] = track.first_step;
        if (steps->stages[steps->steps[step].stage].ends)
            track = (CompilerTrack){0};
    }
    return true;
}

bool untangle(RustBuild *build, const Pass *passes, size_t count, bool complete, Progress *progress) {
    if (!count)
        return true;
    Steps *steps = steps_new(passes, count);
    uint32_t *owners = ids_new(count), *units = ids_new(count);
    bool done = find_serial_owners(steps, owners) || find_owners(steps, complete, owners, progress);
    for (size_t i = 0; done && i < count; i++) {
        if (owners[i] == i) {
            units[i] = (uint32_t)build->units.count;
            build_add_unit(build);
        }
        vec_push(&build->units.items[units[owners[i]]].passes, passes[i]);
    }
    free(owners);
    free(units);
    steps_free(steps);
    return done;
}
