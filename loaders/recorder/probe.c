#include "loaders/recorder/probe.h"

static const Probe *const PROBES[] = {&samples_probe, &waits_probe, &binaries_probe, &jit_files_probe};

// Calls a function of each open probe that has it.
#define CALL_EACH(probes, function, ...)                                                                               \
    for (size_t row = 0; row < (probes)->states.count; row++)                                                          \
        if ((probes)->states.items[row] && PROBES[row]->function)                                                      \
    PROBES[row]->function((probes)->states.items[row], ##__VA_ARGS__)

bool probes_open(Probes *probes) {
    for (uint32_t row = 0; row < COUNT_OF(PROBES); row++) {
        void *state = PROBES[row]->open(probes);
        if (!state && PROBES[row] == &samples_probe)
            return false;
        vec_push(&probes->states, state);
        while (events_at(probes->events, probes->owners.count))
            vec_push(&probes->owners, row);
    }
    return true;
}

void probes_attach(Probes *probes, pid_t pid) {
    CALL_EACH(probes, attach, pid);
}

void probes_see(Probes *probes, StrBuf *records, size_t from) {
    for (size_t at = from; at < records->len; at += record_at(records, at)->size)
        CALL_EACH(probes, see, record_at(records, at));
}

static bool is_kept(const Probes *probes, struct perf_event_header *record) {
    uint32_t row = probes->owners.items[record_event(record)];
    return !PROBES[row]->take || PROBES[row]->take(probes->states.items[row], record);
}

static void hand_out(Probes *probes, StrBuf *records, size_t from) {
    probes_see(probes, records, from);
    size_t kept = from;
    for (size_t at = from; at < records->len;) {
        struct perf_event_header *record = record_at(records, at);
        size_t size = record->size;
        if (is_kept(probes, record)) {
            memmove(records->ptr + kept, record, size);
            kept += size;
        }
        at += size;
    }
    strbuf_truncate(records, kept);
    CALL_EACH(probes, tick);
    probes_see(probes, &probes->made, 0);
    strbuf_add(records, strbuf_str(&probes->made));
    strbuf_truncate(&probes->made, 0);
}

void probes_digest(Probes *probes, StrBuf *records, size_t from) {
    hand_out(probes, records, from);
    strbuf_add(records, strbuf_str(&probes->ticked));
    strbuf_truncate(&probes->ticked, 0);
}

void probes_wait(Probes *probes, int other, int milliseconds) {
    int pace = milliseconds;
    for (size_t row = 0; row < probes->states.count; row++)
        if (probes->states.items[row] && PROBES[row]->pace)
            pace = MIN(pace, PROBES[row]->pace(probes->states.items[row]));
    for (; milliseconds > pace; milliseconds -= pace) {
        if (events_wait(probes->events, other, pace))
            return;
        size_t from = probes->ticked.len;
        events_drain_urgent(probes->events, &probes->ticked);
        hand_out(probes, &probes->ticked, from);
    }
    events_wait(probes->events, other, milliseconds);
}

void probes_finish(Probes *probes, StrBuf *features) {
    CALL_EACH(probes, finish, features);
}

void probes_close(Probes *probes) {
    CALL_EACH(probes, close);
    vec_free(&probes->states);
    vec_free(&probes->owners);
    strbuf_free(&probes->notes);
    strbuf_free(&probes->made);
    strbuf_free(&probes->ticked);
}
