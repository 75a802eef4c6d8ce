#include "loaders/formats/etw/switches.h"

#define CLOSED (NO_ID - 1) // In `last_out`: the thread has been switched to since.

// KTHREAD_STATE.
enum {
    THREAD_TERMINATED = 4,
    THREAD_WAITING = 5,
    THREAD_IN_TRANSITION = 6,
    THREAD_AT_GATE = 8
};

// By KWAIT_REASON. UserRequest (6) is any wait on a handle, and so says no more than Executive (0) does.
static const WaitKind REASONS[] = {
    [2] = WAIT_IO,     // PageIn
    [4] = WAIT_SLEEP,  // DelayExecution
    [9] = WAIT_IO,     // WrPageIn
    [11] = WAIT_SLEEP, // WrDelayExecution
    [13] = WAIT_POLL,  // WrUserRequest: a window's messages
    [15] = WAIT_POLL,  // WrQueue: a completion port or a thread pool
    [16] = WAIT_POLL,  // WrLpcReceive
    [19] = WAIT_IO,    // WrPageOut
    [21] = WAIT_FUTEX, // WrKeyedEvent
    [27] = WAIT_LOCK,  // WrResource
    [28] = WAIT_LOCK,  // WrPushLock
    [29] = WAIT_LOCK,  // WrMutex
    [34] = WAIT_LOCK,  // WrFastMutex
    [35] = WAIT_LOCK,  // WrGuardedMutex
    [37] = WAIT_FUTEX, // WrAlertByThreadId: critical sections, SRW locks and condition variables
};

static WaitKind wait_of(const EtlSample *raw) {
    if (raw->old_state != THREAD_WAITING && raw->old_state != THREAD_IN_TRANSITION && raw->old_state != THREAD_AT_GATE)
        return WAIT_CPU_QUEUE;
    return raw->wait_reason < COUNT_OF(REASONS) && REASONS[raw->wait_reason] ? REASONS[raw->wait_reason] : WAIT_OTHER;
}

static void add_out(Switches *switches, const PlacedSample *sample) {
    const EtlSample *raw = sample->raw;
    LifeEvent out = {raw->old_state == THREAD_TERMINATED ? LIFE_ENDED : LIFE_SWITCHED_OUT,
                     sample->time,
                     raw->other_tid,
                     sample->old_thread,
                     NO_ID,
                     .wait = wait_of(raw)};
    idmap_set(&switches->last_out, raw->other_tid, (uint32_t)switches->events.count);
    vec_push(&switches->events, out);
}

// The stack of a switch is that of the incoming thread, so it belongs to the wait that ends here.
static void add_in(Switches *switches, const PlacedSample *sample) {
    uint32_t tid = sample->raw->moment.tid, out = idmap_get(&switches->last_out, tid);
    LifeEvent event = {LIFE_SWITCHED_IN, sample->time, tid, sample->thread, NO_ID, .wait = WAIT_OTHER};
    uint64_t life = hash_mix(tid, sample->thread_born);
    bool is_new = idmap_get(&switches->seen, life) == NO_ID;
    idmap_set(&switches->seen, life, 0);
    LifeEvent before = event;
    if (is_new && sample->thread_born > switches->first) {
        before.kind = LIFE_BORN;
        before.time = MIN(sample->thread_born, sample->time);
        vec_push(&switches->events, before);
    } else if (out != NO_ID && out != CLOSED) {
        switches->events.items[out].stack = sample->stack;
        idmap_set(&switches->last_out, tid, CLOSED);
    } else if (is_new) {
        before.kind = LIFE_SEEN_BLOCKED;
        before.began = sample->time;
        before.stack = sample->stack;
        vec_push(&switches->events, before);
    }
    vec_push(&switches->events, event);
}

// A trace that was trimmed to some processes lacks the switches between the others.
static void check_processor(Switches *switches, const PlacedSample *sample) {
    const EtlSample *raw = sample->raw;
    uint32_t *running = &switches->running[raw->processor];
    switches->several_processors |= raw->processor > 0;
    if (switches->several_processors && *running && *running != raw->other_tid)
        vec_push(&switches->events, (LifeEvent){LIFE_MISSED, sample->time, *running, NO_ID, .stack = NO_ID});
    *running = raw->moment.tid;
}

static void add_wake_up(Switches *switches, const PlacedSample *sample) {
    const EtlSample *raw = sample->raw;
    LifeEvent event = {LIFE_WOKEN, sample->time, raw->other_tid, NO_ID, .stack = NO_ID};
    if (raw->in_interrupt || !raw->moment.tid)
        event.waker.kind = WAKER_INTERRUPT;
    else if (sample->thread != NO_ID)
        event.waker = (Waker){sample->thread, sample->stack, WAKER_THREAD};
    vec_push(&switches->events, event);
}

void switches_add(Switches *switches, const PlacedSample *sample, uint64_t period) {
    const EtlSample *raw = sample->raw;
    if (raw->role == ETL_SWITCH) {
        switches->first = switches->last ? switches->first : sample->time;
        switches->last = MAX(sample->time, 1);
        check_processor(switches, sample);
        if (raw->other_tid)
            add_out(switches, sample);
        if (raw->moment.tid)
            add_in(switches, sample);
    } else if (switches->last && raw->role == ETL_WAKE_UP) {
        add_wake_up(switches, sample);
    } else if (switches->last && raw->moment.tid) {
        vec_push(&switches->events, (LifeEvent){LIFE_SAMPLED, sample->time, raw->moment.tid, sample->thread,
                                                sample->stack, .period = period * raw->count});
    }
}

void switches_finish(Switches *switches, Builder *builder, bool events_lost) {
    static const LivesSetup setup = {.stack_fix =
                                         "Record the stacks of context switches too:\n"
                                         "  xperf -on Latency+DISPATCHER -stackwalk Profile+CSwitch+ReadyThread"};
    if (switches->last) {
        Lives *lives = lives_new(builder, &setup, switches->first);
        if (events_lost)
            lives_lose(lives, 0, 0);
        for (size_t i = 0; i < switches->events.count && switches->events.items[i].time <= switches->last; i++)
            lives_add(lives, &switches->events.items[i]);
        lives_report(lives, builder, switches->last);
        lives_free(lives);
    }
    vec_free(&switches->events);
    idmap_free(&switches->last_out);
    idmap_free(&switches->seen);
}
