#include "core/query/idle_waits.h"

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
} WaitSite;

typedef struct {
    double life, blocked;
    uint64_t end, last_woken;
} ThreadTotals;

typedef struct {
    const Profile *profile;
    const Event *event;
    uint8_t *owners;
    WaitNamer namer;
    VEC(WaitSite) sites;
    IdMap site_of_stack, site_of_function;
    IdMap threads_at;      // For a function and a kind, how many threads wait there.
    IdMap main_of_pid;     // The row of the process's first thread that ended last.
    ThreadTotals *threads; // After one entry for rows without a thread.
    uint32_t *site_of_row;
} IdleAnalysis;

static ThreadTotals *totals_of(const IdleAnalysis *analysis, ThreadId thread) {
    return &analysis->threads[(ThreadId)(thread + 1)];
}

static void read_callers(const IdleAnalysis *analysis, StackId stack, WaitSite *site) {
    const Stack *stacks = analysis->profile->recording->stacks.items;
    const Symbols *symbols = analysis->profile->symbols;
    for (; stack != NO_ID; stack = stacks[stack].parent) {
        FrameRun run = symbols->runs[stacks[stack].location];
        for (uint32_t i = run.count; i-- > 0;) {
            FunctionId function = symbols->frames.items[run.first + i].function;
            site->has_stack |= function_is_code(symbols_function(symbols, function));
            if (!owner_is_user(analysis->owners[function]))
                continue;
            site->is_thread_function = site->function == NO_ID;
            if (!site->is_thread_function)
                return;
            site->function = function;
        }
    }
}

// The same for all the threads that wait in one way in one function.
static uint64_t place_key(const WaitSite *site) {
    return hash_pair(site->function, 2 * (uint32_t)site->kind + (site->has_stack ? 1 : 0));
}

static uint32_t find_site(IdleAnalysis *analysis, ThreadId thread, StackId stack) {
    uint32_t id = idmap_get(&analysis->site_of_stack, hash_pair(thread, stack));
    if (id != NO_ID)
        return id;
    WaitEnd end = wait_namer_end(&analysis->namer, stack);
    WaitSite site = {thread, end.kind, .function = NO_ID};
    if (wait_is_blocked(end.kind))
        read_callers(analysis, end.caller, &site);
    uint64_t place = place_key(&site);
    id = idmap_intern(&analysis->site_of_function, hash_mix(hash_u64(place), thread), (uint32_t)analysis->sites.count);
    if (id == analysis->sites.count) {
        vec_push(&analysis->sites, site);
        idmap_set(&analysis->threads_at, place, idmap_intern(&analysis->threads_at, place, 0) + 1);
    }
    idmap_set(&analysis->site_of_stack, hash_pair(thread, stack), id);
    return id;
}

static void sum_rows(IdleAnalysis *analysis) {
    const Event *event = analysis->event;
    for (size_t row = 0; row < event->count; row++) {
        uint32_t id = analysis->site_of_row[row] = find_site(analysis, event->thread[row], event->stack[row]);
        WaitSite *site = vec_at(&analysis->sites, id);
        ThreadTotals *thread = totals_of(analysis, site->thread);
        uint64_t end = event->time ? event_end_of(event, row) : 0;
        site->total += event->weights[row];
        site->longest = MAX(site->longest, event->weights[row]);
        site->last_end = MAX(site->last_end, end);
        thread->life += event->weights[row];
        thread->end = MAX(thread->end, end);
        if (wait_is_blocked(site->kind)) {
            thread->blocked += event->weights[row];
            thread->last_woken = MAX(thread->last_woken, end);
        }
    }
    const Recording *recording = analysis->profile->recording;
    for (ThreadId id = 0; id < recording->threads.count; id++) {
        const Thread *thread = &recording->threads.items[id];
        ThreadId known = idmap_get(&analysis->main_of_pid, thread->pid);
        if (thread->pid == thread->tid &&
            (known == NO_ID || totals_of(analysis, id)->end > totals_of(analysis, known)->end))
            idmap_set(&analysis->main_of_pid, thread->pid, id);
    }
}

// A ticker or a watchdog: it does little but wait, and is still waiting when its process ends without it.
static bool is_background(const IdleAnalysis *analysis, const WaitSite *site) {
    if (site->thread == NO_ID || site->total < WHOLE_LIFE * totals_of(analysis, site->thread)->life)
        return false;
    ThreadId first = idmap_get(&analysis->main_of_pid, analysis->profile->recording->threads.items[site->thread].pid);
    if (first == NO_ID || first == site->thread)
        return false;
    const ThreadTotals *totals = totals_of(analysis, first);
    return site->last_end > totals->last_woken && (double)site->last_end > (double)totals->end - totals->life / 50;
}

static bool is_for_work(WaitKind kind) {
    return kind == WAIT_FUTEX || kind == WAIT_CONDITION || kind == WAIT_POLL;
}

static bool is_surely_idle(const IdleAnalysis *analysis, const WaitSite *site) {
    if (!wait_is_blocked(site->kind) || site->kind == WAIT_LOCK)
        return false;
    double life = totals_of(analysis, site->thread)->life;
    bool never_ended =
        analysis->event->time && site->longest >= NEARLY_ALL * life && site->last_end == analysis->event->last_time;
    if (site->kind == WAIT_JOIN || never_ended || is_background(analysis, site))
        return true;
    return site->has_stack && site->function == NO_ID && (is_for_work(site->kind) || site->kind == WAIT_SLEEP);
}

static bool is_likely_idle(const IdleAnalysis *analysis, const WaitSite *site) {
    double life = totals_of(analysis, site->thread)->life;
    if (!site->has_stack) {
        bool is_nearly_always_blocked = totals_of(analysis, site->thread)->blocked >= NEARLY_ALL * life;
        bool may_be_for_work = wait_is_blocked(site->kind) && site->kind != WAIT_LOCK;
        return site->kind == WAIT_POLL || (may_be_for_work && is_nearly_always_blocked);
    }
    uint32_t threads = idmap_get(&analysis->threads_at, place_key(site));
    return is_for_work(site->kind) && (site->total >= MOSTLY * life || site->is_thread_function || threads > 1);
}

static bool is_launched(const Recording *recording) {
    return vec_last(&recording->sources).launched;
}

// Something must account for a command's elapsed time. If the work and the other waits do not, the waits that were only
// likely to be idle count after all.
static void classify_sites(IdleAnalysis *analysis) {
    double explained = 0;
    for (size_t i = 0; i < analysis->sites.count; i++) {
        WaitSite *site = &analysis->sites.items[i];
        site->is_idle = is_surely_idle(analysis, site) || is_likely_idle(analysis, site);
        explained += site->is_idle ? 0 : site->total;
    }
    const Recording *recording = analysis->profile->recording;
    if (!is_launched(recording) || explained >= (double)recording_elapsed(recording) / 2)
        return;
    for (size_t i = 0; i < analysis->sites.count; i++)
        analysis->sites.items[i].is_idle = is_surely_idle(analysis, &analysis->sites.items[i]);
}

static IdleAnalysis analyse_waits(const Profile *profile, const Event *event) {
    IdleAnalysis analysis = {profile,
                             event,
                             owner_classify(profile->recording, profile->symbols),
                             {.profile = profile},
                             .threads = memory_zeroed(profile->recording->threads.count + 1, sizeof(ThreadTotals)),
                             .site_of_row = memory_alloc(event->count, sizeof(uint32_t))};
    sum_rows(&analysis);
    classify_sites(&analysis);
    return analysis;
}

static void idle_analysis_free(IdleAnalysis *analysis) {
    free(analysis->owners);
    wait_namer_free(&analysis->namer);
    vec_free(&analysis->sites);
    idmap_free(&analysis->site_of_stack);
    idmap_free(&analysis->site_of_function);
    idmap_free(&analysis->threads_at);
    idmap_free(&analysis->main_of_pid);
    free(analysis->threads);
    free(analysis->site_of_row);
}

bool *idle_waits_find(const Profile *profile, const Event *event) {
    IdleAnalysis analysis = analyse_waits(profile, event);
    bool *idle = memory_alloc(event->count, sizeof *idle);
    size_t count = 0;
    for (size_t row = 0; row < event->count; row++) {
        idle[row] = vec_at(&analysis.sites, analysis.site_of_row[row])->is_idle;
        if (idle[row])
            count++;
    }
    idle_analysis_free(&analysis);
    if (count > 0 && count < event->count)
        return idle;
    free(idle);
    return NULL;
}

bool idle_waits_are_all(const Profile *profile, const Event *event) {
    IdleAnalysis analysis = analyse_waits(profile, event);
    bool all = analysis.sites.count > 0;
    for (size_t i = 0; i < analysis.sites.count; i++)
        all = all && analysis.sites.items[i].is_idle;
    idle_analysis_free(&analysis);
    return all;
}
