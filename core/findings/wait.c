// `wait`: a line at which threads were held up, and by whom.
#include "core/findings/kinds.h"
#include "core/model/name_parts.h"
#include "core/model/units.h"
#include "core/query/costly.h"
#include "core/query/waits.h"

#define LEAST_SHARE 0.01    // Of the wall time that is selected.
#define STARVED_SHARE 0.5   // Likewise, for the time that threads were queued for a CPU.
#define HELD_UP 1.25        // Threads that wait so many times as long as they work hold each other up.
#define SEVERAL_THREADS 1.1 // On average, more than so many wanted a CPU at once.
#define ASKED_FOR 3         // Wall time by itself is looked at for its waits, so they weigh so many times more.

static const struct {
    const char *verb, *object, *cure;
} WORDS[WAIT_KIND_COUNT] = {
    [WAIT_OTHER] = {"waited", "", "do this less often"},
    [WAIT_FUTEX] = {"waited", " for another thread", "speed that up, or share less"},
    [WAIT_LOCK] = {"waited", " for a lock", "hold it for less time"},
    [WAIT_CONDITION] = {"waited", " for another thread", "speed that up"},
    [WAIT_JOIN] = {"waited", " for a thread or process to end", "speed that up"},
    [WAIT_SLEEP] = {"slept", "", "sleep less"},
    [WAIT_IO] = {"waited", " for I/O", "ask less often, or speed up the other end"},
    [WAIT_POLL] = {"waited", " for a reply or an event", "speed up the other end"},
};

// How the selected wall time divides.
typedef struct {
    double blocked, queued;
    double held_up; // The part of `blocked` that may be why the program is slow, although something ran meanwhile.
} WaitTotals;

static double selected_total(const Analysis *analysis, const WaitRow *row) {
    return analysis->sums->hidden ? row->total - row->idle_total : row->total;
}

// Python runs one thread at a time. The others stop wherever they happen to be, which tells nothing.
static bool may_await_interpreter(const Symbols *symbols, const WaitRow *row) {
    bool is_futex = row->kind == WAIT_FUTEX || row->kind == WAIT_CONDITION || row->kind == WAIT_LOCK;
    return is_futex && name_parse_script(str_from(symbols_name(symbols, row->place.function))).syntax == NAME_PYTHON;
}

// A program that was running already has threads that wait for all sorts of things, so there only locks count.
static bool may_hold_up(const Analysis *analysis, const WaitRow *row) {
    if (row->place.function == NO_ID || may_await_interpreter(analysis_symbols(analysis), row))
        return false;
    return row->kind == WAIT_LOCK || vec_last(&analysis_recording(analysis)->sources).launched;
}

static WaitTotals sum_waits(const Analysis *analysis, const Waits *waits) {
    WaitTotals totals = {0};
    for (size_t i = 0; i < waits->rows.count; i++) {
        const WaitRow *row = &waits->rows.items[i];
        double total = selected_total(analysis, row);
        if (!wait_is_blocked(row->kind)) {
            totals.queued += total;
            continue;
        }
        totals.blocked += total;
        if (may_hold_up(analysis, row))
            totals.held_up += total;
    }
    return totals;
}

// In a pipeline, one process waits for as long as the other works, which is still a matter of CPU time. So a wait
// weighs no more than the elapsed time that the work leaves unexplained.
static double weigh(const Survey *survey, const WaitRow *row, WaitTotals totals) {
    double total = selected_total(survey->waiting, row), working = analysis_selected(survey->waiting) - totals.blocked;
    if (survey->work == survey->waiting)
        return ASKED_FOR * total;
    if (totals.held_up > HELD_UP * working && may_hold_up(survey->waiting, row))
        return total;
    return MIN(total, MAX(survey->elapsed - working, 0));
}

// The call that the user's line makes or, without such a line, the outermost call into a library.
static NodeId find_row(const Analysis *analysis, NodeId node) {
    NodeId caller = survey_users_row(analysis, node);
    if (caller == NO_ID) {
        while (analysis_role(analysis, node) == FOLD_INSIDE)
            node = analysis->shape->parent[node];
        return node;
    }
    while (node != caller && analysis->shape->parent[node] != caller)
        node = analysis->shape->parent[node];
    return node;
}

static void add_ender(Survey *survey, const WaitRow *row, const WaitEnder *ender, StrBuf *out) {
    const Recording *recording = analysis_recording(survey->waiting);
    const Thread *thread = &recording->threads.items[ender->thread];
    const char *name = recording_text(recording, thread->name ? thread->name : thread->process);
    if (!*name)
        name = "a thread";
    bool held = ender->kind == WAKER_HOLDER || row->kind == WAIT_LOCK;
    strbuf_printf(out, ", %s by %s", held ? "held" : "woken", name);
    if (ender->place.function != NO_ID)
        strbuf_printf(out, " in %s", survey_name(survey, ender->place.function));
    if (ender->place.file && ender->place.line) {
        Str file = str_basename(strpool_str(&analysis_symbols(survey->waiting)->strings, ender->place.file));
        strbuf_printf(out, " (%.*s:%u)", STR_ARG(file), ender->place.line);
    }
}

// A thread that ended under a tenth of a wait does not explain it.
static const char *advise(Survey *survey, const WaitRow *row) {
    StrBuf text = {0};
    const char *times =
        row->count == 1 ? "once" : arena_printf(&survey->texts, "%s times", units_count(row->count).text);
    strbuf_printf(&text, "It %s %s%s", WORDS[row->kind].verb, times, WORDS[row->kind].object);
    const WaitEnder *ender = waits_next_hop(row);
    if (ender && ender->total >= row->total / 10)
        add_ender(survey, row, ender, &text);
    if (row->place.function == NO_ID)
        strbuf_add_text(&text, ", and the recording has no stack that says where.");
    else
        strbuf_printf(&text, ": %s.", WORDS[row->kind].cure);
    const char *kept = arena_copy(&survey->texts, strbuf_str(&text));
    strbuf_free(&text);
    return kept;
}

static void add_wait(Survey *survey, const WaitRow *row, WaitTotals totals) {
    const Analysis *analysis = survey->waiting;
    Finding finding = survey_begin(survey, analysis, find_row(analysis, row->node), selected_total(analysis, row));
    finding.weight = weigh(survey, row, totals);
    if (row->place.function != NO_ID)
        finding.function = row->place.function;
    finding.calls = row->place.calls;
    finding.place = costly_place_at(analysis, row->place.file, row->place.line);
    finding.source = costly_source(analysis, finding.place);
    finding.advice = advise(survey, row);
    vec_push(&survey->found, finding);
}

// Where a thread happened to be when it lost its CPU says nothing, and no change to the program cures it.
static void add_starvation(Survey *survey, WaitTotals totals) {
    Finding finding = survey_begin(survey, survey->waiting, NO_ID, totals.queued);
    finding.weight = 0;
    double ready = analysis_selected(survey->waiting) - totals.blocked;
    if (ready > SEVERAL_THREADS * survey->elapsed) {
        finding.headline = "Threads had to queue, as every CPU was busy.";
        finding.advice = "Run fewer threads or programs at once, or give it more CPUs.";
    } else {
        finding.headline = "The program had to queue for a CPU.";
        finding.advice = "Run it when the machine is less busy, or raise its CPU limit if it has one.";
    }
    vec_push(&survey->found, finding);
}

void find_waits(Survey *survey) {
    const Analysis *analysis = survey->waiting;
    if (!analysis || analysis_selected(analysis) <= 0)
        return;
    Waits waits = waits_find_by_line(analysis);
    WaitTotals totals = sum_waits(analysis, &waits);
    for (size_t i = 0; i < waits.rows.count; i++) {
        const WaitRow *row = &waits.rows.items[i];
        if (wait_is_blocked(row->kind) && selected_total(analysis, row) >= LEAST_SHARE * analysis_selected(analysis))
            add_wait(survey, row, totals);
    }
    if (totals.queued >= STARVED_SHARE * analysis_selected(analysis))
        add_starvation(survey, totals);
    waits_free(&waits);
}
