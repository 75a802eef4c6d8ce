#include "loaders/formats/rustc/track.h"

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
    unsigned depth = stage->parallel ? STAGE_DEPTHS : stage->is_total ? 0 : line->depth + 1u;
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
