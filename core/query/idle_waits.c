#include "core/query/idle_waits.h"

#include "core/model/name_parts.h"
#include "core/model/owner.h"
#include "core/model/wait_names.h"

#define MOSTLY 0.75     // Of a thread's life.
#define NEARLY_ALL 0.9  // Likewise.
#define WHOLE_LIFE 0.95 // Likewise.

// The time that one thread spent in one way in one function.
typedef struct {
    ThreadId thread;
    WaitKind kind;
    FunctionId function; // The user's innermost, or NO_ID.
    bool has_stack;
    bool is_thread_function; // None of the user's functions calls it.
    bool is_idle;
    double total, longest;
    uint64_t last_end;
} Habit;

typedef struct {
    double life, blocked;
    uint64_t end, last_woken;
} ThreadTotals;

typedef struct {
    const Profile *profile;
    const Event *event;
    uint8_t *owners;
    WaitNamer namer;
    VEC(Habit) habits;
    IdMap habit_of_stack, habit_of_function;
    IdMap threads_at;      // For a function and a kind, how many threads wait there.
    IdMap main_of_pid;     // The row of the process's first thread that ended last.
    ThreadTotals *threads; // After one entry for rows without a thread.
    uint32_t *habit_of_row;
} Study;

static ThreadTotals *totals_of(const Study *study, ThreadId thread) {
    return &study->threads[(ThreadId)(thread + 1)];
}

static void read_callers(const Study *study, StackId stack, Habit *habit) {
    const Stack *stacks = study->profile->recording->stacks.items;
    const Symbols *symbols = study->profile->symbols;
    for (; stack != NO_ID; stack = stacks[stack].parent) {
        FrameRun run = symbols->runs[stacks[stack].location];
        for (uint32_t i = run.count; i-- > 0;) {
            FunctionId function = symbols->frames.items[run.first + i].function;
            habit->has_stack |= function_is_code(symbols_function(symbols, function));
            if (!owner_is_user(study->owners[function]))
                continue;
            habit->is_thread_function = habit->function == NO_ID;
            if (!habit->is_thread_function)
                return;
            habit->function = function;
        }
    }
}

static uint32_t find_habit(Study *study, ThreadId thread, StackId stack) {
    uint32_t id = idmap_get(&study->habit_of_stack, hash_pair(thread, stack));
    if (id != NO_ID)
        return id;
    WaitEnd end = wait_namer_end(&study->namer, stack);
    Habit habit = {thread, end.kind, .function = NO_ID};
    if (wait_is_blocked(end.kind))
        read_callers(study, end.caller, &habit);
    uint64_t place = hash_pair(habit.function, (uint32_t)end.kind << 1 | habit.has_stack);
    id = idmap_intern(&study->habit_of_function, hash_mix(hash_u64(place), thread), (uint32_t)study->habits.count);
    if (id == study->habits.count) {
        vec_push(&study->habits, habit);
        idmap_set(&study->threads_at, place, idmap_intern(&study->threads_at, place, 0) + 1);
    }
    idmap_set(&study->habit_of_stack, hash_pair(thread, stack), id);
    return id;
}

static void sum_rows(Study *study) {
    const Event *event = study->event;
    for (size_t row = 0; row < event->count; row++) {
        uint32_t id = study->habit_of_row[row] = find_habit(study, event->thread[row], event->stack[row]);
        Habit *habit = vec_at(&study->habits, id);
        ThreadTotals *thread = totals_of(study, habit->thread);
        uint64_t end = event->time ? event_end_of(event, row) : 0;
        habit->total += event->weights[row];
        habit->longest = MAX(habit->longest, event->weights[row]);
        habit->last_end = MAX(habit->last_end, end);
        thread->life += event->weights[row];
        thread->blocked += wait_is_blocked(habit->kind) ? event->weights[row] : 0;
        thread->end = MAX(thread->end, end);
        thread->last_woken = MAX(thread->last_woken, wait_is_blocked(habit->kind) ? end : 0);
    }
    const Recording *recording = study->profile->recording;
    for (ThreadId id = 0; id < recording->threads.count; id++) {
        const Thread *thread = &recording->threads.items[id];
        ThreadId known = idmap_get(&study->main_of_pid, thread->pid);
        if (thread->pid == thread->tid && (known == NO_ID || totals_of(study, id)->end > totals_of(study, known)->end))
            idmap_set(&study->main_of_pid, thread->pid, id);
    }
}

// A ticker or a watchdog: it does little but wait, and is still waiting when its process ends without it.
static bool is_background(const Study *study, const Habit *habit) {
    if (habit->thread == NO_ID || habit->total < WHOLE_LIFE * totals_of(study, habit->thread)->life)
        return false;
    ThreadId first = idmap_get(&study->main_of_pid, study->profile->recording->threads.items[habit->thread].pid);
    if (first == NO_ID || first == habit->thread)
        return false;
    const ThreadTotals *totals = totals_of(study, first);
    return habit->last_end > totals->last_woken && (double)habit->last_end > (double)totals->end - totals->life / 50;
}

static bool is_for_work(WaitKind kind) {
    return kind == WAIT_FUTEX || kind == WAIT_CONDITION || kind == WAIT_POLL;
}

static bool is_surely_idle(const Study *study, const Habit *habit) {
    if (!wait_is_blocked(habit->kind) || habit->kind == WAIT_LOCK)
        return false;
    double life = totals_of(study, habit->thread)->life;
    bool never_ended =
        study->event->time && habit->longest >= NEARLY_ALL * life && habit->last_end == study->event->last_time;
    if (habit->kind == WAIT_JOIN || never_ended || is_background(study, habit))
        return true;
    return habit->has_stack && habit->function == NO_ID && (is_for_work(habit->kind) || habit->kind == WAIT_SLEEP);
}

static bool is_likely_idle(const Study *study, const Habit *habit) {
    double life = totals_of(study, habit->thread)->life;
    if (!habit->has_stack)
        return habit->kind == WAIT_POLL || (wait_is_blocked(habit->kind) && habit->kind != WAIT_LOCK &&
                                            totals_of(study, habit->thread)->blocked >= NEARLY_ALL * life);
    uint32_t threads = idmap_get(&study->threads_at, hash_pair(habit->function, (uint32_t)habit->kind << 1 | true));
    return is_for_work(habit->kind) && (habit->total >= MOSTLY * life || habit->is_thread_function || threads > 1);
}

static bool is_launched(const Recording *recording) {
    return vec_last(&recording->sources).launched;
}

// A command takes as long as it does for a reason. If the rest does not explain that, the doubtful waits are it.
static void judge_habits(Study *study) {
    double explained = 0;
    for (size_t i = 0; i < study->habits.count; i++) {
        Habit *habit = &study->habits.items[i];
        habit->is_idle = is_surely_idle(study, habit) || is_likely_idle(study, habit);
        explained += habit->is_idle ? 0 : habit->total;
    }
    const Recording *recording = study->profile->recording;
    if (!is_launched(recording) || explained >= (double)recording_elapsed(recording) / 2)
        return;
    for (size_t i = 0; i < study->habits.count; i++)
        study->habits.items[i].is_idle = is_surely_idle(study, &study->habits.items[i]);
}

static Study study_make(const Profile *profile, const Event *event) {
    Study study = {profile,
                   event,
                   owner_classify(profile->recording, profile->symbols),
                   {.profile = profile},
                   .threads = memory_zeroed(profile->recording->threads.count + 1, sizeof(ThreadTotals)),
                   .habit_of_row = memory_alloc(event->count, sizeof(uint32_t))};
    sum_rows(&study);
    judge_habits(&study);
    return study;
}

static void study_free(Study *study) {
    free(study->owners);
    wait_namer_free(&study->namer);
    vec_free(&study->habits);
    idmap_free(&study->habit_of_stack);
    idmap_free(&study->habit_of_function);
    idmap_free(&study->threads_at);
    idmap_free(&study->main_of_pid);
    free(study->threads);
    free(study->habit_of_row);
}

bool *idle_waits_find(const Profile *profile, const Event *event) {
    Study study = study_make(profile, event);
    bool *idle = memory_alloc(event->count, sizeof *idle);
    size_t count = 0;
    for (size_t row = 0; row < event->count; row++)
        count += idle[row] = vec_at(&study.habits, study.habit_of_row[row])->is_idle;
    study_free(&study);
    if (count > 0 && count < event->count)
        return idle;
    free(idle);
    return NULL;
}

// Python runs one thread at a time. The others stop wherever they happen to be, which tells nothing.
static bool may_await_interpreter(const Symbols *symbols, const Habit *habit) {
    return (habit->kind == WAIT_FUTEX || habit->kind == WAIT_CONDITION || habit->kind == WAIT_LOCK) &&
           habit->function != NO_ID &&
           name_parse_script(str_from(symbols_name(symbols, habit->function))).syntax == NAME_PYTHON;
}

// In a pipeline, one process waits for as long as the other works. That is still a matter of CPU time.
bool idle_waits_command_mostly_waited(const Profile *profile) {
    const Recording *recording = profile->recording;
    EventId event = recording_wall_time(recording);
    if (event == NO_ID || !is_launched(recording))
        return false;
    Study study = study_make(profile, &recording->events.items[event]);
    double working = 0, held_up = 0;
    for (size_t i = 0; i < study.habits.count; i++) {
        const Habit *habit = &study.habits.items[i];
        working += wait_is_blocked(habit->kind) ? 0 : habit->total;
        held_up += wait_is_blocked(habit->kind) && !habit->is_idle && habit->has_stack &&
                           !may_await_interpreter(profile->symbols, habit)
                       ? habit->total
                       : 0;
    }
    study_free(&study);
    return working < (double)recording_elapsed(recording) / 2 || held_up > 1.25 * working;
}
