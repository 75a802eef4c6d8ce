#include "core/model/thinning.h"

#include "core/base/clock.h"

// A recording is thinned when it has twice one of these.
enum {
    KEPT_ROWS = 160000,
    KEPT_STACKS = 100000,
    KEPT_LOCATIONS = 40000,
    KEPT_THREADS = 8000,
    KEPT_MODULES = 2000,
};

typedef enum {
    AGE_OLD,
    AGE_SUMMED,
    AGE_WHOLE,
    AGE_COUNT
} RowAge;

enum {
    WHOLE_SECONDS = 60
};

// Of an event's rows, in percent.
static const size_t SHARES[AGE_COUNT] = {15, 55, 30};

// A row of the old event that stands for itself and perhaps others.
typedef struct {
    uint32_t row;
    double weight;
    uint64_t samples;
} KeptRow;

typedef VEC(KeptRow) KeptRows;

typedef struct {
    KeptRows rows[AGE_COUNT];
} KeptEvent;

typedef struct {
    const Recording *old;
    uint64_t origin, kept_from, whole_from; // On the recording's clock.
    KeptEvent *events;
    bool is_sampled;
} ThinningPlan;

static size_t count_rows(const Recording *recording) {
    size_t rows = 0;
    for (size_t i = 0; i < recording->events.count; i++)
        rows += recording->events.items[i].count;
    return rows;
}

bool thinning_is_due(const Recording *recording) {
    return recording->modules.count / 2 > KEPT_MODULES || count_rows(recording) / 2 > KEPT_ROWS ||
           recording->stacks.count / 2 > KEPT_STACKS || recording->locations.count / 2 > KEPT_LOCATIONS ||
           recording->threads.count / 2 > KEPT_THREADS;
}

static RowAge age_of(const ThinningPlan *plan, const Event *event, size_t row) {
    uint64_t end = event->time ? event_end_of(event, row) : 0;
    if (end >= plan->whole_from)
        return AGE_WHOLE;
    return end >= plan->kept_from ? AGE_SUMMED : AGE_OLD;
}

// Rows are nearly in time order, so an event's last rows are its newest. As many stay whole as their share of `rows`.
static void choose_times(ThinningPlan *plan, size_t rows) {
    uint64_t now = 0, crowded_to = 0;
    plan->origin = UINT64_MAX;
    for (size_t i = 0; i < plan->old->events.count; i++) {
        const Event *event = &plan->old->events.items[i];
        for (size_t row = 0; event->time && row < event->count; row++) {
            now = MAX(now, event_end_of(event, row));
            plan->origin = MIN(plan->origin, event->time[row]);
            if (row + rows * SHARES[AGE_WHOLE] / 100 < event->count)
                crowded_to = MAX(crowded_to, event_end_of(event, row) + 1);
        }
    }
    plan->origin = MIN(plan->origin, now);
    uint64_t seconds = (now - plan->origin) / SECOND;
    plan->kept_from = plan->origin + (seconds - MIN(seconds, THINNING_KEPT_SECONDS)) * SECOND;
    plan->whole_from = MAX(plan->origin + (seconds - MIN(seconds, WHOLE_SECONDS)) * SECOND, MAX(crowded_to, 1));
}

static uint64_t sum_key(const ThinningPlan *plan, const Event *event, size_t row, RowAge age) {
    uint64_t second = age == AGE_OLD || !event->time ? 0 : 1 + (event->time[row] - plan->origin) / SECOND;
    uint64_t key = hash_mix(hash_u64(hash_pair(event->thread[row], event->stack[row])), second * AGE_COUNT + age);
    Waker waker = event->wakers ? event->wakers[row] : (Waker){0};
    return hash_mix(key + waker.kind, hash_pair(waker.thread, waker.stack));
}

static void sum_rows(const ThinningPlan *plan, const Event *event, KeptEvent *kept) {
    IdMap sums = {0};
    for (uint32_t row = 0; row < event->count; row++) {
        RowAge age = age_of(plan, event, row);
        KeptRows *rows = &kept->rows[age];
        size_t index = rows->count;
        if (age != AGE_WHOLE)
            index = idmap_intern(&sums, sum_key(plan, event, row, age), (uint32_t)index);
        if (index == rows->count)
            vec_push(rows, (KeptRow){.row = row});
        rows->items[index].weight += event->weights[row];
        rows->items[index].samples += event_samples_in(event, row);
    }
    idmap_free(&sums);
}

// The row that is drawn keeps its own count of samples, so that the noise of a comparison is not underrated.
static void sample_rows(KeptRows *rows, size_t most) {
    double total = 0;
    for (size_t i = 0; i < rows->count; i++)
        total += rows->items[i].weight;
    double least = total / (double)most;
    size_t count = 0;
    KeptRow *group = NULL;
    for (size_t i = 0; i < rows->count; i++) {
        KeptRow row = rows->items[i];
        if (row.weight > least || !group) {
            rows->items[count++] = row;
            if (row.weight <= least)
                group = &rows->items[count - 1];
            continue;
        }
        double weight = group->weight + row.weight;
        if ((double)hash_mix(rows->count, i) * 0x1p-64 * weight < row.weight)
            *group = row;
        group->weight = weight;
        if (weight > least)
            group = NULL;
    }
    rows->count = count;
}

static void make_plan(ThinningPlan *plan, size_t rows) {
    choose_times(plan, rows);
    plan->is_sampled = false;
    for (size_t i = 0; i < plan->old->events.count; i++) {
        KeptEvent *kept = &plan->events[i];
        for (RowAge age = 0; age < AGE_COUNT; age++)
            kept->rows[age].count = 0;
        sum_rows(plan, &plan->old->events.items[i], kept);
        for (RowAge age = 0; age < AGE_WHOLE; age++) {
            size_t most = 1 + rows * SHARES[age] / 100;
            if (kept->rows[age].count > most) {
                plan->is_sampled = true;
                sample_rows(&kept->rows[age], most);
            }
        }
    }
}

typedef struct {
    bool *marked;
    size_t count;
} IdSet;

static bool id_set_add(IdSet *set, uint32_t id) {
    if (id == NO_ID || set->marked[id])
        return false;
    set->count++;
    set->marked[id] = true;
    return true;
}

typedef struct {
    IdSet stacks, locations, modules, threads;
} UsedRows;

static void mark_place(UsedRows *used, const Recording *old, ThreadId thread, StackId stack) {
    id_set_add(&used->threads, thread);
    for (; id_set_add(&used->stacks, stack); stack = old->stacks.items[stack].parent)
        if (id_set_add(&used->locations, old->stacks.items[stack].location))
            id_set_add(&used->modules, old->locations.items[old->stacks.items[stack].location].module);
}

static bool plan_fits(const ThinningPlan *plan) {
    const Recording *old = plan->old;
    UsedRows used = {{memory_zeroed(old->stacks.count, 1), 0},
                     {memory_zeroed(old->locations.count, 1), 0},
                     {memory_zeroed(old->modules.count, 1), 0},
                     {memory_zeroed(old->threads.count, 1), 0}};
    size_t rows = 0;
    for (size_t i = 0; i < old->events.count * AGE_COUNT; i++) {
        const Event *event = &old->events.items[i / AGE_COUNT];
        const KeptRows *kept = &plan->events[i / AGE_COUNT].rows[i % AGE_COUNT];
        for (size_t k = 0; k < kept->count; k++, rows++) {
            uint32_t row = kept->items[k].row;
            mark_place(&used, old, event->thread[row], event->stack[row]);
            if (event->wakers && waker_is_thread(event->wakers[row]))
                mark_place(&used, old, event->wakers[row].thread, event->wakers[row].stack);
        }
    }
    free(used.stacks.marked);
    free(used.locations.marked);
    free(used.modules.marked);
    free(used.threads.marked);
    return rows <= KEPT_ROWS + AGE_COUNT * old->events.count && used.stacks.count <= KEPT_STACKS &&
           used.locations.count <= KEPT_LOCATIONS && used.modules.count <= KEPT_MODULES &&
           used.threads.count <= KEPT_THREADS;
}

static void add_rows(const ThinningPlan *plan, EventId id, RecordingMove *move) {
    const Event *event = &plan->old->events.items[id];
    for (RowAge age = 0; age < AGE_COUNT; age++) {
        const KeptRows *rows = &plan->events[id].rows[age];
        for (size_t i = 0; i < rows->count; i++) {
            Sample sample = event_sample(event, rows->items[i].row);
            sample.weight = rows->items[i].weight;
            sample.merged = rows->items[i].samples;
            if (age == AGE_OLD)
                sample.time = plan->origin;
            if (age != AGE_WHOLE)
                sample.access = (MemoryAccess){0};
            recording_move_sample(move, id, sample);
        }
    }
}

void thinning_apply(Thinning *thinning, RecordingMove *move) {
    ThinningPlan plan = {move->old, .events = memory_zeroed(move->old->events.count, sizeof(KeptEvent))};
    size_t rows = KEPT_ROWS;
    make_plan(&plan, rows);
    while (rows > 1 && !plan_fits(&plan)) {
        rows = MIN(rows, count_rows(move->old)) * 2 / 3;
        make_plan(&plan, rows);
    }
    for (EventId id = 0; id < move->old->events.count; id++) {
        add_rows(&plan, id, move);
        for (RowAge age = 0; age < AGE_COUNT; age++)
            vec_free(&plan.events[id].rows[age]);
    }
    thinning->kept_from = plan.kept_from > plan.origin ? plan.kept_from : 0;
    thinning->whole_from = MAX(thinning->whole_from, plan.whole_from);
    thinning->is_sampled |= plan.is_sampled;
    free(plan.events);
}
