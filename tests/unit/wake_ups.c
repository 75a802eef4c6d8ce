// Replays to the recorder the wake-ups of a kernel from before 2026, which gives each to the woken thread's event too.
#include "loaders/recorder/probe.h"
#include "tests/support/unit.h"

enum {
    PID = 1000,
    SLEEPER = 1001,
    SIBLING = 1002,
    OUTSIDER = 2000,
    RAW_WORDS = 31
};

static uint32_t find_event(const Events *events, const char *name) {
    for (uint32_t i = 0; events_at(events, i); i++)
        if (strcmp(events_at(events, i)->name, name) == 0)
            return i;
    return NO_ID;
}

static void add_task(StrBuf *out, uint32_t type, uint32_t tid, uint64_t time) {
    size_t begun = out->len;
    synthesize_bytes(out, &(TaskRecord){{.type = type}, PID, PID, tid, PID, time}, sizeof(TaskRecord));
    synthesize_end(out, begun, &(RecordTrailer){PID, tid, time, .id = TASK_EVENT_ID});
}

// After the type and the flags, every word of the tracepoint holds `subject`, wherever this kernel has its fields.
static void add_sample(StrBuf *out, uint32_t event, uint32_t tid, uint32_t subject, uint64_t time, const char *stack) {
    size_t begun = out->len;
    SampleHead head = {{.type = PERF_RECORD_SAMPLE}, event_id(event), .pid = tid, .tid = tid, .time = time};
    synthesize_bytes(out, &head, sizeof head);
    synthesize_u64(out, 0);
    synthesize_u32(out, RAW_WORDS * sizeof(uint32_t));
    synthesize_u32(out, 0);
    for (size_t i = 1; i < RAW_WORDS; i++)
        synthesize_u32(out, subject);
    synthesize_u64(out, PERF_SAMPLE_REGS_ABI_NONE);
    synthesize_u64(out, 0);
    strbuf_add_text(out, stack);
    synthesize_end(out, begun, NULL);
}

static bool holds(const StrBuf *records, const char *stack) {
    return memmem(records->ptr, records->len, stack, strlen(stack)) != NULL;
}

TEST(only_recorded_threads_leave_their_stacks) {
    Events *events = events_new();
    Probes probes = {events, .frequency = 99};
    (void)probes_open(&probes);
    uint32_t wake = find_event(events, "perfwalk:wake"), switched = find_event(events, "perfwalk:switch");
    if (wake == NO_ID) {
        probes_close(&probes);
        events_free(events);
        skip();
    }
    StrBuf records = {0};
    add_task(&records, PERF_RECORD_FORK, SLEEPER, 10);
    add_task(&records, PERF_RECORD_FORK, SIBLING, 10);
    add_sample(&records, switched, SLEEPER, SLEEPER, 20, "");
    add_sample(&records, wake, SIBLING, SLEEPER, 30, "a sibling's stack");
    add_sample(&records, wake, OUTSIDER, SLEEPER, 40, "an outsider's stack");
    add_sample(&records, wake, 0, SLEEPER, 50, "another namespace's stack");
    add_task(&records, PERF_RECORD_EXIT, SIBLING, 60);
    add_sample(&records, wake, SIBLING, SLEEPER, 70, "the stack of the id's next owner");
    probes_digest(&probes, &records, 0);
    assert_true(holds(&records, "a sibling's stack"));
    assert_false(holds(&records, "an outsider's stack"));
    assert_false(holds(&records, "another namespace's stack"));
    assert_false(holds(&records, "the stack of the id's next owner"));
    strbuf_free(&records);
    probes_close(&probes);
    events_free(events);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_recorded_threads_leave_their_stacks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
