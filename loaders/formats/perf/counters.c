#include "loaders/formats/perf/counters.h"

typedef struct Reading {
    uint64_t id, time, value;
    uint32_t tid; // Each thread that inherits a counter has a total of its own. Otherwise 0.
    size_t index;
} Reading;

void counters_add(Counters *counters, const PerfAttr *attr, const PerfSample *sample) {
    Cursor values = sample->counters;
    for (PerfCounter counter; sample_next_counter(attr, &values, &counter);) {
        uint64_t id = attr->read_format & READ_ID ? counter.id : sample->attr;
        Reading reading = {id, sample->time, counter.value, attr->inherited ? sample->tid : 0, counters->count++};
        vec_push(&counters->readings, reading);
    }
}

static int compare_readings(const void *left, const void *right) {
    const Reading *a = left, *b = right;
    if (a->id != b->id)
        return COMPARE(a->id, b->id);
    if (a->tid != b->tid)
        return COMPARE(a->tid, b->tid);
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->index, b->index);
}

void counters_settle(Counters *counters) {
    vec_sort(&counters->readings, compare_readings);
    counters->growth = memory_alloc(counters->count, sizeof *counters->growth);
    for (size_t i = 0; i < counters->count; i++) {
        const Reading *reading = &counters->readings.items[i], *before = i ? reading - 1 : NULL;
        // A total that falls has started again, as when a thread id is reused.
        bool continues =
            before && before->id == reading->id && before->tid == reading->tid && before->value <= reading->value;
        counters->growth[reading->index] = reading->value - (continues ? before->value : 0);
    }
    vec_free(&counters->readings);
}

uint64_t counters_next_growth(Counters *counters) {
    return counters->next < counters->count ? counters->growth[counters->next++] : 0;
}

void counters_free(Counters *counters) {
    vec_free(&counters->readings);
    free(counters->growth);
}
