#include "loaders/formats/common/lives.h"

#include "core/model/units.h"

enum {
    MOST_UNSAMPLED = 4096, // Stretches of one thread that wait for its next sample.
    MOST_PERIODS = 4,      // Of running time that one sample can stand for: each CPU has a timer of its own.
    SILENT_PERIODS = 100,  // A thread that is not sampled for this long is not running.
    STRAY_SAMPLES = 2,     // One sample can fall between a switch's record and the switch. More mean a lost record.
};

#define SHORTEST_NOTED_NS 100000000u
#define LAST_SWITCHES_NS 100000000u // After its end, a thread still switches. Later than this, its id was reused.

typedef enum {
    STATE_UNSEEN,
    STATE_MISSED, // Nothing is known since `since`.
    STATE_RUNNING,
    STATE_QUEUED,
    STATE_BLOCKED,
    STATE_ENDED
} State;

// Time that has no stack so far.
typedef struct {
    uint64_t from, to;
    bool queued;
    bool preempted;
} Stretch;

typedef struct {
    uint32_t tid;
    State state;
    uint64_t since;
    uint64_t blocked_at; // The last time.
    ThreadId thread;
    bool has_gaps;

    // Of the wait that the thread is in, or is about to begin.
    StackId caller; // NO_ID if there is no stack.
    WaitKind kind;
    StackId row; // `caller`, ending in the kind.
    Waker waker;
    bool preempted;
    unsigned stray_samples;

    VEC(Stretch) unsampled;
    uint64_t credit; // The running time that its samples stand for, and that they have not been given.
    IdVec waiters;   // The lives that are blocked on its lock, and want its next stack.
} Life;

struct Lives {
    Builder *builder;
    LivesSetup setup;
    EventId event;
    uint64_t start, latest;
    VEC(Life) lives;
    IdMap life_of_tid;
    LocationId kinds[WAIT_KIND_COUNT], joined_queue; // NO_ID until first used.
    StackId no_stack, bare_running, bare_queued;
    uint64_t period; // Of the last sample.
    uint64_t running, unaccounted, gaps;
};

static LocationId add_kind(Builder *builder, WaitKind kind, uint16_t flags) {
    StrId name = builder_string(builder, str_from(wait_row_name(kind)));
    return builder_location(builder, &(Location){.module = NO_ID, .name = name, .flags = flags, .wait = (uint8_t)kind});
}

static StackId end_in_kind(Lives *lives, StackId caller, WaitKind kind) {
    if (lives->kinds[kind] == NO_ID)
        lives->kinds[kind] = add_kind(lives->builder, kind, 0);
    return builder_stack(lives->builder, caller == NO_ID ? lives->no_stack : caller, lives->kinds[kind]);
}

Lives *lives_new(Builder *builder, const LivesSetup *setup, uint64_t start) {
    Lives *lives = memory_alloc(1, sizeof *lives);
    *lives = (Lives){.builder = builder, .setup = *setup, .start = start};
    uint32_t flags = EVENT_HAS_TIME | EVENT_SPANS | EVENT_MEASURED | EVENT_KNOWS_ROOTS;
    lives->event = builder_event_measuring(builder, MEASURE_WALL_TIME, STR(WALL_TIME_NAME), UNIT_NANOSECONDS, flags);
    memset(lives->kinds, 0xff, sizeof lives->kinds);
    lives->joined_queue = add_kind(builder, WAIT_CPU_QUEUE, setup->joins_preemption ? FRAME_JOINED : 0);
    lives->no_stack = builder_broken_root(builder, CAUSE_NO_WAIT_STACK, NO_ID);
    lives->bare_running = end_in_kind(lives, NO_ID, WAIT_RUNNING);
    lives->bare_queued = end_in_kind(lives, NO_ID, WAIT_CPU_QUEUE);
    Diagnosis diagnosis = {.cause = CAUSE_NO_WAIT_STACK, .module = NO_ID, .rerecord = true};
    diagnosis.reason = builder_string(builder, str_from(cause_meaning(CAUSE_NO_WAIT_STACK)));
    diagnosis.fix = builder_string(builder, str_from(setup->stack_fix));
    builder_diagnosis(builder, &diagnosis);
    return lives;
}

static void add_row(const Lives *lives, Builder *out, const Life *life, StackId stack, uint64_t from, uint64_t to,
                    Waker waker) {
    if (from < to && life->thread != NO_ID)
        builder_sample(
            out, lives->event,
            &(Sample){
                .stack = stack, .thread = life->thread, .weight = (double)(to - from), .time = from, .waker = waker});
}

static void add_unsampled_rows(const Lives *lives, Builder *out, const Life *life) {
    for (size_t i = 0; i < life->unsampled.count; i++) {
        Stretch stretch = life->unsampled.items[i];
        add_row(lives, out, life, stretch.queued ? lives->bare_queued : lives->bare_running, stretch.from, stretch.to,
                (Waker){0});
    }
}

static void give_up_on_samples(Lives *lives, Life *life) {
    add_unsampled_rows(lives, lives->builder, life);
    life->unsampled.count = 0;
}

// Ends the current stretch. One without a stack is held back: for a sample, and for the name that a new thread takes.
static void advance(Lives *lives, Life *life, uint64_t time) {
    bool queued = life->state == STATE_QUEUED;
    if (life->state == STATE_BLOCKED || (queued && life->caller != NO_ID)) {
        add_row(lives, lives->builder, life, life->row, life->since, time, life->waker);
    } else if ((queued || life->state == STATE_RUNNING) && time > life->since) {
        if (life->unsampled.count == MOST_UNSAMPLED)
            give_up_on_samples(lives, life);
        vec_push(&life->unsampled, (Stretch){life->since, time, queued, queued && life->preempted});
        lives->running += queued ? 0 : time - life->since;
    }
    life->since = time;
}

static void skip_gap(Lives *lives, Life *life, uint64_t time) {
    lives->unaccounted += time - life->since;
    lives->gaps++;
    life->since = time;
}

// An event contradicts the state, so others are missing and nothing is known of the time since the last.
static void skip_contradiction(Lives *lives, Life *life, uint64_t time) {
    skip_gap(lives, life, time);
    life->has_gaps = true;
}

static void set_wait(Lives *lives, Life *life, StackId caller, WaitKind kind) {
    life->state = kind == WAIT_CPU_QUEUE ? STATE_QUEUED : STATE_BLOCKED;
    life->caller = caller;
    life->kind = kind;
    life->row = end_in_kind(lives, caller, kind);
}

static void start_running(Life *life) {
    life->state = STATE_RUNNING;
    life->caller = NO_ID;
    life->kind = WAIT_NONE;
    life->waker = (Waker){0};
    life->stray_samples = 0;
}

// A thread that is first seen off the CPU has been so from the start, unless the record of its birth may be lost.
static void assume_blocked(Lives *lives, Life *life, uint64_t time) {
    life->since = lives->gaps ? time : MIN(lives->start, time);
    set_wait(lives, life, NO_ID, WAIT_OTHER);
}

static bool is_waiting(const Life *life) {
    return life->state == STATE_QUEUED || life->state == STATE_BLOCKED;
}

static void show_to_waiters(Lives *lives, Life *holder, StackId stack) {
    while (holder->waiters.count) {
        Waker *waker = &lives->lives.items[vec_pop(&holder->waiters)].waker;
        if (waker->kind == WAKER_HOLDER && waker->thread == holder->thread && waker->stack == NO_ID)
            waker->stack = stack;
    }
}

static void switch_in(Lives *lives, Life *life, uint64_t time) {
    if (life->state == STATE_UNSEEN)
        assume_blocked(lives, life, time);
    if (is_waiting(life))
        advance(lives, life, time);
    else
        skip_contradiction(lives, life, time);
    start_running(life);
}

// For an event that only a running thread can cause.
static void expect_running(Lives *lives, Life *life, uint64_t time) {
    if (life->state == STATE_RUNNING)
        return;
    if (life->state != STATE_UNSEEN)
        skip_contradiction(lives, life, time);
    life->since = time;
    start_running(life);
}

static void switch_out(Lives *lives, Life *life, const LifeEvent *event, uint64_t time) {
    expect_running(lives, life, time);
    advance(lives, life, time);
    WaitKind kind = event->wait == WAIT_OTHER && life->kind != WAIT_NONE ? life->kind : event->wait;
    set_wait(lives, life, event->stack != NO_ID ? event->stack : life->caller, kind);
    life->preempted = kind == WAIT_CPU_QUEUE;
    if (!life->preempted)
        life->blocked_at = time;
}

static void note_holder(Lives *lives, Life *life, uint32_t tid) {
    uint32_t index = idmap_get(&lives->life_of_tid, tid);
    if (index == NO_ID || life->waker.kind != WAKER_UNKNOWN)
        return;
    Life *holder = &lives->lives.items[index];
    life->waker = (Waker){holder->thread, holder->state == STATE_BLOCKED ? holder->caller : NO_ID, WAKER_HOLDER};
    if (life->waker.stack == NO_ID)
        vec_push(&holder->waiters, (uint32_t)(life - lives->lives.items));
}

// What was read is of no use if the thread ran meanwhile.
static void see_blocked(Lives *lives, Life *life, const LifeEvent *event) {
    if (life->state == STATE_UNSEEN)
        assume_blocked(lives, life, event->began);
    if (life->state != STATE_BLOCKED || life->since > event->began)
        return;
    set_wait(lives, life, life->caller != NO_ID ? life->caller : event->stack,
             event->wait != WAIT_OTHER ? event->wait : life->kind);
    show_to_waiters(lives, life, life->caller);
    if (event->holder)
        note_holder(lives, life, event->holder);
}

static void wake(Lives *lives, Life *life, Waker waker, uint64_t time) {
    if (life->state != STATE_BLOCKED)
        return;
    if (waker.kind != WAKER_UNKNOWN)
        life->waker = waker;
    advance(lives, life, time);
    set_wait(lives, life, life->caller, WAIT_CPU_QUEUE);
    life->waker = (Waker){0};
}

// Where the kernel is sampled too, a timer that fires late was held up in the code that it then samples, as when a
// hypervisor takes the CPU away. Otherwise a gap between samples is time in the kernel, which has no stack.
static uint64_t sample_allowance(const Lives *lives, Life *life, uint64_t period, uint64_t uninterrupted) {
    uint64_t most = MIN(period, UINT32_MAX) * MOST_PERIODS;
    if (!period)
        return UINT64_MAX;
    if (!lives->setup.user_only)
        return MAX(most, uninterrupted);
    return MIN(life->credit + MIN(period, UINT32_MAX), most);
}

// A sample stands for the running time before it, newest first, as far as its allowance goes.
static void give_to_sample(Lives *lives, Life *life, StackId stack, uint64_t allowance) {
    for (; life->unsampled.count && allowance; life->unsampled.count--) {
        Stretch *stretch = &vec_last(&life->unsampled);
        if (stretch->queued) {
            bool joins = lives->setup.joins_preemption && stretch->preempted && stretch->from >= life->blocked_at;
            StackId row = joins ? builder_stack(lives->builder, stack, lives->joined_queue) : lives->bare_queued;
            add_row(lives, lives->builder, life, row, stretch->from, stretch->to, (Waker){0});
            continue;
        }
        uint64_t given = MIN(stretch->to - stretch->from, allowance);
        add_row(lives, lives->builder, life, stack, stretch->to - given, stretch->to, (Waker){0});
        allowance -= given;
        stretch->to -= given;
        if (stretch->to > stretch->from)
            break;
    }
    life->credit = allowance == UINT64_MAX ? 0 : MIN(allowance, UINT32_MAX);
    give_up_on_samples(lives, life);
}

static void take_sample(Lives *lives, Life *life, const LifeEvent *event, uint64_t time) {
    if (event->stack == NO_ID || (is_waiting(life) && ++life->stray_samples < STRAY_SAMPLES))
        return;
    expect_running(lives, life, time);
    lives->period = MIN(event->period, UINT32_MAX);
    uint64_t allowance = sample_allowance(lives, life, event->period, time - life->since);
    advance(lives, life, time);
    give_to_sample(lives, life, event->stack, allowance);
    show_to_waiters(lives, life, event->stack);
}

static void end_life(Lives *lives, Life *life, uint64_t time) {
    expect_running(lives, life, time);
    advance(lives, life, time);
    give_up_on_samples(lives, life);
    vec_free(&life->unsampled);
    life->state = STATE_ENDED;
}

// An id that is born again belongs to another thread.
static void begin_life(Lives *lives, Life *life, ThreadId thread, uint64_t time) {
    if (life->state != STATE_UNSEEN && life->state != STATE_ENDED)
        skip_gap(lives, life, time);
    give_up_on_samples(lives, life);
    life->thread = thread;
    life->since = time;
    life->preempted = false;
    life->waker = (Waker){0};
    set_wait(lives, life, NO_ID, WAIT_CPU_QUEUE);
}

// NULL for a wake-up of a thread that the recording does not follow.
static Life *find_life(Lives *lives, const LifeEvent *event) {
    uint32_t index = idmap_get(&lives->life_of_tid, event->tid);
    if (index != NO_ID)
        return &lives->lives.items[index];
    if (event->kind == LIFE_WOKEN)
        return NULL;
    idmap_set(&lives->life_of_tid, event->tid, (uint32_t)lives->lives.count);
    vec_push(&lives->lives, (Life){event->tid, .thread = event->thread, .caller = NO_ID, .row = NO_ID});
    return &vec_last(&lives->lives);
}

static void apply(Lives *lives, Life *life, const LifeEvent *event, uint64_t time) {
    switch (event->kind) {
    case LIFE_BORN:
        begin_life(lives, life, event->thread, time);
        break;
    case LIFE_ENDED:
        end_life(lives, life, time);
        break;
    case LIFE_SWITCHED_IN:
        switch_in(lives, life, time);
        break;
    case LIFE_SWITCHING_OUT:
        expect_running(lives, life, time);
        life->caller = event->stack;
        life->kind = event->wait;
        break;
    case LIFE_SWITCHED_OUT:
        switch_out(lives, life, event, time);
        break;
    case LIFE_SEEN_RUNNING:
        expect_running(lives, life, time);
        break;
    case LIFE_SEEN_BLOCKED:
        see_blocked(lives, life, event);
        break;
    case LIFE_MISSED:
        life->state = life->state == STATE_RUNNING ? STATE_MISSED : life->state;
        break;
    case LIFE_WOKEN:
        wake(lives, life, event->waker, time);
        break;
    case LIFE_SAMPLED:
        take_sample(lives, life, event, time);
        break;
    }
}

void lives_add(Lives *lives, const LifeEvent *event) {
    Life *life = find_life(lives, event);
    if (!life)
        return;
    uint64_t time = MAX(event->time, life->since);
    lives->latest = MAX(lives->latest, time);
    if (life->state == STATE_ENDED && event->kind != LIFE_BORN) {
        if (time - life->since < LAST_SWITCHES_NS || event->kind != LIFE_SAMPLED)
            return;
        start_running(life);
        life->since = time;
    }
    if (event->thread != NO_ID && event->kind != LIFE_BORN)
        life->thread = event->thread;
    apply(lives, life, event, time);
}

void lives_add_sum(Lives *lives, ThreadId thread, StackId stack, WaitKind kind, double nanoseconds) {
    builder_event_row(lives->builder, lives->event)->flags &= ~(uint32_t)(EVENT_HAS_TIME | EVENT_SPANS);
    stack = kind == WAIT_NONE ? stack : end_in_kind(lives, stack, kind);
    builder_sample(lives->builder, lives->event, &(Sample){stack, thread, .weight = nanoseconds});
    lives->running += kind == WAIT_NONE ? (uint64_t)nanoseconds : 0;
}

// Each thread goes on in its state, which its next event confirms or contradicts. It may have been in other waits
// meanwhile, so only a wait that is older than the loss is long keeps its stack.
void lives_lose(Lives *lives, uint64_t from, uint64_t to) {
    lives->gaps++;
    for (size_t i = 0; from < to && i < lives->lives.count; i++) {
        Life *life = &lives->lives.items[i];
        if (life->state == STATE_UNSEEN || life->state == STATE_ENDED || life->since >= to)
            continue;
        bool is_old = life->since < from && from - life->since > to - from;
        advance(lives, life, MAX(from, life->since));
        give_up_on_samples(lives, life);
        skip_gap(lives, life, to);
        if (life->state == STATE_BLOCKED && !is_old) {
            set_wait(lives, life, NO_ID, WAIT_OTHER);
            life->waker = (Waker){0};
        }
    }
}

void lives_report(const Lives *lives, Builder *out, uint64_t now) {
    uint64_t running = lives->running, never_closed = 0, open_waits = 0;
    bool samples_all = lives->period && !lives->setup.user_only;
    for (size_t i = 0; i < lives->lives.count; i++) {
        const Life *life = &lives->lives.items[i];
        uint64_t open = now - MIN(life->since, now);
        add_unsampled_rows(lives, out, life);
        bool is_silent = life->state == STATE_RUNNING && samples_all && open > lives->period * SILENT_PERIODS;
        if (life->state == STATE_MISSED || is_silent || (life->has_gaps && life->state == STATE_QUEUED)) {
            never_closed += open;
        } else if (is_waiting(life)) {
            add_row(lives, out, life, life->row, life->since, now, life->waker);
            if (open > 0)
                open_waits++;
        } else if (life->state == STATE_RUNNING) {
            add_row(lives, out, life, lives->bare_running, life->since, now, (Waker){0});
            running += open;
        }
    }
    builder_source(out)->cpu_time = running;
    if (lives->unaccounted || never_closed)
        builder_note(out, "Context switches were lost or never closed, so %s of the threads' time is left out of %s.",
                     units_weight((double)(lives->unaccounted + never_closed), UNIT_NANOSECONDS).text, WALL_TIME_NAME);
    if (open_waits && !lives->setup.checks_open_waits)
        builder_note(out, "Waits that no context switch closed count until the end of the recording: %s.",
                     units_count(open_waits).text);
}

void lives_forget(Lives *lives, RecordingMove *move) {
    for (WaitKind kind = 0; kind < WAIT_KIND_COUNT; kind++)
        lives->kinds[kind] = recording_move_location(move, lives->kinds[kind]);
    lives->joined_queue = recording_move_location(move, lives->joined_queue);
    lives->no_stack = recording_move_stack(move, lives->no_stack);
    lives->bare_running = recording_move_stack(move, lives->bare_running);
    lives->bare_queued = recording_move_stack(move, lives->bare_queued);
    idmap_free(&lives->life_of_tid);
    size_t count = lives->lives.count;
    lives->lives.count = 0;
    for (size_t i = 0; i < count; i++) {
        Life life = lives->lives.items[i];
        vec_free(&life.waiters);
        if (life.state == STATE_ENDED && life.since + LAST_SWITCHES_NS < lives->latest)
            continue;
        life.thread = recording_move_thread(move, life.thread);
        life.caller = recording_move_stack(move, life.caller);
        life.row = recording_move_stack(move, life.row);
        life.waker = recording_move_waker(move, life.waker);
        idmap_set(&lives->life_of_tid, life.tid, (uint32_t)lives->lives.count);
        lives->lives.items[lives->lives.count++] = life;
    }
}

void lives_note_absence(Builder *builder) {
    const Source *source = builder_source(builder);
    if (source->elapsed < SHORTEST_NOTED_NS || source->cpu_time > source->elapsed / 2)
        return;
    builder_note(builder,
                 "Only %s of the %s that elapsed is CPU time%s, and this recording has no data on waits. To see where "
                 "the rest went, record with `perfwalk record`%s.",
                 units_weight((double)source->cpu_time, UNIT_NANOSECONDS).text,
                 units_weight((double)source->elapsed, UNIT_NANOSECONDS).text,
                 source->sampling.user_only ? " outside the kernel" : "",
                 source->sampling.recorder == RECORDER_PERFWALK ? ", without --no-waits" : "");
}

Lives *lives_branch(const Lives *lives, Builder *branch) {
    Lives *copy = memory_alloc(1, sizeof *copy);
    *copy = *lives;
    copy->builder = branch;
    return copy;
}

void lives_free(Lives *lives) {
    if (!lives)
        return;
    for (size_t i = 0; i < lives->lives.count; i++) {
        vec_free(&lives->lives.items[i].unsampled);
        vec_free(&lives->lives.items[i].waiters);
    }
    vec_free(&lives->lives);
    idmap_free(&lives->life_of_tid);
    free(lives);
}
