#include "loaders/formats/common/history.h"

#include "core/base/memory.h"
#include "core/base/sorted.h"

typedef struct {
    uint64_t time;
    uint32_t value;
} Version;

typedef struct HistoryTrack {
    VEC(Version) versions;
} HistoryTrack;

void history_set(History *history, uint32_t key, uint64_t time, uint32_t value) {
    if (history_latest(history, key) == value)
        return;
    uint32_t index = idmap_intern(&history->track_of_key, key, (uint32_t)history->tracks.count);
    if (index == history->tracks.count)
        vec_push(&history->tracks, (HistoryTrack){0});
    vec_push(&history->tracks.items[index].versions, (Version){time, value});
}

uint32_t history_latest(const History *history, uint32_t key) {
    uint32_t index = idmap_get(&history->track_of_key, key);
    return index == NO_ID ? 0 : vec_last(&history->tracks.items[index].versions).value;
}

uint32_t history_at(const History *history, uint32_t key, uint64_t time, Interval *valid) {
    uint32_t index = idmap_get(&history->track_of_key, key);
    if (index == NO_ID)
        return 0;
    const Version *versions = history->tracks.items[index].versions.items;
    size_t count = history->tracks.items[index].versions.count, low = sorted_rank(count, i, versions[i].time <= time);
    if (low < count)
        valid->last = MIN(valid->last, versions[low].time - 1);
    if (!low)
        return 0;
    valid->first = MAX(valid->first, versions[low - 1].time);
    return versions[low - 1].value;
}

void history_free(History *history) {
    for (size_t i = 0; i < history->tracks.count; i++)
        vec_free(&history->tracks.items[i].versions);
    vec_free(&history->tracks);
    idmap_free(&history->track_of_key);
}
