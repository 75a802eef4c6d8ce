#include "loaders/formats/perf/moments.h"

#include "loaders/formats/perf/layout.h"

bool moments_include(uint32_t record_type) {
    return record_type == RECORD_SWITCH || record_type == RECORD_SWITCH_CPU_WIDE || record_type == RECORD_FORK ||
           record_type == RECORD_EXIT || record_type == RECORD_COMM || record_type == RECORD_LOST;
}

void moments_add(Moments *moments, const PerfMoment *moment) {
    vec_push(&moments->list, *moment);
    Cursor *payload = &vec_last(&moments->list).payload;
    if (payload->size)
        payload->bytes = memcpy(arena_alloc(&moments->payloads, payload->size, 1), payload->bytes, payload->size);
}

static int compare_moments(const void *left, const void *right, void *list) {
    const PerfMoment *moments = list;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    return moments[a].time != moments[b].time ? COMPARE(moments[a].time, moments[b].time) : COMPARE(a, b);
}

// They are in order already, unless the file is far out of order.
void moments_sort(Moments *moments) {
    PerfMoment *old = moments->list.items;
    size_t count = moments->list.count, in_order = 1;
    while (in_order < count && old[in_order - 1].time <= old[in_order].time)
        in_order++;
    if (in_order >= count)
        return;
    size_t *order = memory_alloc(count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_moments, old);
    moments->list.items = memory_alloc(moments->list.capacity = count, sizeof *old);
    for (size_t i = 0; i < count; i++)
        moments->list.items[i] = old[order[i]];
    free(order);
    free(old);
}

void moments_free(Moments *moments) {
    vec_free(&moments->list);
    arena_free(&moments->payloads);
}
