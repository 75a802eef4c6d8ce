#include "loaders/formats/rustc/log/steps.h"

#define PAGE_BYTES 4096

// One distinct pass name.
typedef struct {
    const Pass *first;
    size_t count;
    size_t rank, arrival; // The order is by rank, then by first appearance.
    bool ordered, repeats;
} Name;

typedef VEC(Name) NameVec;

static int compare_names(const void *left, const void *right) {
    const Name *a = left, *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->arrival, b->arrival);
}

// Releases that give no starting memory print every pass, in orders that the catalogue does not describe.
static bool is_old(const Pass *passes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (passes[i].rss_start || !passes[i].rounded)
            return false;
    return true;
}

// While there was a pass called hir_lowering, the compiler's tables were set up after it, not at the start.
static void move_table_setup(NameVec *names) {
    const PassInfo *setup = catalogue_find(STR("setup_global_ctxt")), *lowering = catalogue_find(STR("hir_lowering"));
    Name *found = NULL;
    bool lowers = false;
    for (size_t i = 0; i < names->count; i++) {
        found = names->items[i].first->info == setup ? &names->items[i] : found;
        lowers |= names->items[i].first->info == lowering;
    }
    if (found && lowers && found->first->rss_start)
        found->rank = catalogue_rank(catalogue_find(STR("create_global_ctxt")));
}

// Until a compiler has finished, a name that is new to the log comes from the one that is furthest ahead, which gives
// its place in the order. After that, only the catalogue can.
static void collect_names(const Pass *passes, size_t count, NameVec *names) {
    bool old = is_old(passes, count), any_finished = false;
    size_t furthest = 0;
    IdMap places = {0};
    for (const Pass *pass = passes; pass < passes + count; pass++) {
        uint32_t place = idmap_intern(&places, pass->name, (uint32_t)names->count);
        if (place == names->count && place < STAGE_LIMIT - 1) {
            bool listed = pass->info && !old;
            size_t rank = listed ? catalogue_rank(pass->info) : furthest;
            rank = pass_has(pass, PASS_TOTAL) ? SIZE_MAX : rank;
            furthest = pass->parallel || rank == SIZE_MAX ? furthest : MAX(furthest, rank);
            bool repeats = pass_has(pass, PASS_REPEATS) || pass->crate_hint;
            vec_push(names,
                     (Name){pass, 0, rank, place, listed || rank == SIZE_MAX || (!any_finished && !repeats), repeats});
        }
        if (place < names->count)
            names->items[place].count++;
        any_finished |= pass_has(pass, PASS_TOTAL);
    }
    idmap_free(&places);
    move_table_setup(names);
    vec_sort(names, compare_names);
}

static size_t estimate_invocations(const NameVec *names) {
    size_t most = 0;
    for (size_t i = 0; i < names->count; i++)
        if (names->items[i].first->info && !names->items[i].repeats)
            most = MAX(most, names->items[i].count);
    return most ? most : names->items[0].count;
}

static uint8_t mark_of(const Pass *pass) {
    if (pass->parallel)
        return 1;
    return pass_has(pass, PASS_LIBRARY) ? 2 : 0;
}

static void make_stages(Steps *steps, const NameVec *names, IdMap *stage_of_name) {
    size_t invocations = estimate_invocations(names);
    for (uint32_t i = 0; i < names->count; i++) {
        const Name *name = &names->items[i];
        bool repeats = name->repeats || name->count > invocations;
        steps->stages[i] = (PassStage){.share = (float)MIN(name->count, invocations) / (float)invocations,
                                       .ordered = name->ordered && (name->first->info || !repeats),
                                       .mark = mark_of(name->first),
                                       .repeats = repeats,
                                       .parallel = name->first->parallel,
                                       .is_total = pass_has(name->first, PASS_TOTAL)};
        if (pass_has(name->first, PASS_CODEGEN) && !steps->codegen_stage)
            steps->codegen_stage = i;
        idmap_set(stage_of_name, name->first->name, i);
    }
    // Clippy and the oldest releases print no total, and end with linking.
    const PassInfo *last = vec_last(names).first->info;
    steps->stages[names->count - 1].ends =
        last && (last == catalogue_find(STR("total")) || last == catalogue_find(STR("link")));
    steps->stages[names->count] = (PassStage){.repeats = true};
    steps->stage_count = (unsigned)names->count + 1;
}

static Step make_step(const Steps *steps, const Pass *pass, uint32_t stage) {
    int64_t unit = steps->rounded ? 1000000 : PAGE_BYTES;
    return (Step){.milliseconds = (float)pass->duration / MILLISECOND,
                  .rss_start = (int32_t)MIN(pass->rss_start / unit, INT32_MAX / 2),
                  .rss_end = (int32_t)MIN(pass->rss_end / unit, INT32_MAX / 2),
                  .crate_hint = pass->crate_hint,
                  .stage = (uint8_t)MIN(stage, steps->stage_count - 1),
                  .depth = (uint8_t)(pass->info ? pass->info->depth : 0)};
}

Steps *steps_new(const Pass *passes, size_t count) {
    Steps *steps = memory_zeroed(1, sizeof *steps);
    steps->steps = memory_alloc(count, sizeof(Step));
    steps->count = count;
    NameVec names = {0};
    IdMap stage_of_name = {0};
    collect_names(passes, count, &names);
    if (names.count)
        make_stages(steps, &names, &stage_of_name);
    steps->rounded = count && passes[0].rounded;
    steps->resolution = steps->rounded ? 1 : 0.01f;
    for (size_t i = 0; i < count; i++) {
        Step step = steps->steps[i] = make_step(steps, &passes[i], idmap_get(&stage_of_name, passes[i].name));
        int32_t rss = step.rss_start ? step.rss_start : step.rss_end;
        if (rss && !pass_has(&passes[i], PASS_TOTAL) && (!steps->least_rss || rss < steps->least_rss))
            steps->least_rss = rss;
    }
    vec_free(&names);
    idmap_free(&stage_of_name);
    return steps;
}

void steps_free(Steps *steps) {
    free(steps->steps);
    free(steps);
}

// Sums of times that differ by less than this are not worth following apart.
#define HASHED_MILLISECONDS 20

// The step takes the place of its children among the lines that wait for a parent.
static void track_nest(CompilerTrack *track, const Step *step) {
    unsigned own = 1u << step->depth;
    if (!(track->depths & own))
        track->waiting[step->depth] = (Siblings){0, step->rss_start};
    track->waiting[step->depth].milliseconds += step->milliseconds;
    track->depths = (uint8_t)((track->depths & (own - 1)) | own);
}

void track_advance(CompilerTrack *track, const Steps *steps, uint32_t step) {
    const Step *line = &steps->steps[step];
    const PassStage *stage = &steps->stages[line->stage];
    track->first_step = track->started ? track->first_step : step;
    track->last_step = step;
    track->started = true;
    track->seen[line->stage / 64] |= (uint64_t)1 << (line->stage % 64);
    track->marks |= stage->mark;
    track->rss = line->rss_end;
    track->crate_hint = line->crate_hint ? line->crate_hint : track->crate_hint;
    track->after_parallel = stage->parallel;
    if (stage->parallel)
        return;
    track_nest(track, line);
    track->main_rss = line->rss_end;
    if (stage->ordered)
        track->position = (uint8_t)(line->stage + 1);
}

bool track_admits(const CompilerTrack *track, const Steps *steps, uint32_t step) {
    const Step *line = &steps->steps[step];
    bool printed = track->seen[line->stage / 64] >> (line->stage % 64) & 1;
    bool other_crate = line->crate_hint && track->crate_hint && line->crate_hint != track->crate_hint;
    return !other_crate && (!printed || steps->stages[line->stage].repeats);
}

bool track_children(const CompilerTrack *track, const Steps *steps, uint32_t step, Siblings *children) {
    const Step *line = &steps->steps[step];
    const PassStage *stage = &steps->stages[line->stage];
    unsigned depth = line->depth + 1u;
    if (stage->parallel)
        depth = STAGE_DEPTHS;
    else if (stage->is_total)
        depth = 0;
    *children = (Siblings){0};
    // Of the lines that wait, the shallowest came first.
    for (unsigned level = STAGE_DEPTHS; level-- > depth;) {
        if (track->depths & (1u << level)) {
            children->milliseconds += track->waiting[level].milliseconds;
            children->rss_start = track->waiting[level].rss_start;
        }
    }
    return track->depths >> depth;
}

uint64_t track_hash(const CompilerTrack *track) {
    uint64_t hash =
        hash_mix(hash_pair((uint32_t)track->rss, track->crate_hint), hash_pair(track->position, track->marks));
    for (unsigned depth = 0; depth < STAGE_DEPTHS; depth++) {
        const Siblings *waiting = &track->waiting[depth];
        if (track->depths & (1u << depth))
            hash = hash_mix(hash_mix(hash, (uint32_t)waiting->rss_start),
                            (uint64_t)(waiting->milliseconds / HASHED_MILLISECONDS));
    }
    return hash;
}
