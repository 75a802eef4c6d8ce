// `blind`: what cannot be seen, with its fix. One that could hide more than the first finding shows comes before that.
#include "core/findings/findings.h"
#include "core/findings/kinds.h"
#include "core/model/units.h"
#include "core/query/problems.h"

#include <math.h>

#define NOTABLE_SHARE 0.1 // Of the selection.
#define LONGEST_FIX 220u
#define MOST_PROBLEMS 3u
#define MOST_SEARCHED 100u
#define LOST_CALL (1.0 / 3) // Broken stacks hide only calls, and a call gives way to a line that holds so much of it.
#define MEASURABLE 2e7      // Nanoseconds. Of so much time between switches, one run tells enough.
#define WANTED_SAMPLES 500.0
#define STRAY 2.5 // A share of n samples is off by up to about STRAY / sqrt(n), between two rows.

// `shown` is the weight of the first finding of another kind. A blind spot that only comes second has just that.
static void add_blind_spot(Survey *survey, Finding finding, double hides, double shown) {
    finding.weight = MAX(hides, MIN(finding.weight, shown));
    vec_push(&survey->found, finding);
}

// Other inputs have counts too, but nothing says that they are samples.
static bool is_sampled_run(const Analysis *analysis) {
    const Recording *recording = analysis_recording(analysis);
    const Event *event = analysis_event(analysis);
    bool is_recorded = recording->sources.items[0].sampling.recorder != RECORDER_OTHER || (event->flags & EVENT_TIMER);
    bool is_whole = !recording->partial && !filter_is_active(&analysis->query.filter);
    return is_recorded && is_whole && !(event->flags & EVENT_MEASURED);
}

// Wall time is the busiest event only where no other has a sample.
static bool was_never_sampled(const Analysis *analysis) {
    const Recording *recording = analysis_recording(analysis);
    return analysis_traits(analysis)->has_waits && recording_busiest_event(recording) == analysis->query.event &&
           !recording->partial && vec_last(&recording->sources).launched;
}

static void find_short_run(Survey *survey, double shown) {
    const Analysis *work = survey->work;
    bool has_none = was_never_sampled(work);
    uint64_t samples = has_none ? 0 : analysis_event(work)->samples;
    Finding finding = survey_begin(survey, work, NO_ID, analysis_selected(work));
    bool waits_outweigh = survey->waiting && shown > MEASURABLE && (has_none || shown > 2 * finding.weight);
    if (samples >= FINDING_FEW_SAMPLES || waits_outweigh || !(has_none || is_sampled_run(work)))
        return;
    finding.has_no_figure = true;
    finding.headline = "The run was too short for any sample to be taken.";
    if (samples)
        finding.headline = arena_printf(&survey->texts, "Only %s sample%s taken, too few to trust these shares.",
                                        units_count(samples).text, samples == 1 ? " was" : "s were");
    const Source *source = &vec_last(&analysis_recording(work)->sources);
    double count = (double)MAX(samples, 1), runs = MAX(source->repeats, 1) * WANTED_SAMPLES / count;
    finding.advice = "Record for longer, while it is busy.";
    if (source->launched)
        finding.advice = arena_printf(
            &survey->texts, "Record many runs as one: perfwalk record --repeat %.0f -- COMMAND", 10 * ceil(runs / 10));
    add_blind_spot(survey, finding, MAX(finding.weight, shown) * STRAY / sqrt(count), shown);
}

static void add_unsampled_kernel(Survey *survey, Finding finding, double unsampled, double running, double shown) {
    if (unsampled < MEASURABLE || unsampled <= NOTABLE_SHARE * running || finding.weight <= NOTABLE_SHARE * shown)
        return;
    finding.function = NO_ID;
    finding.headline = arena_printf(&survey->texts, "%s of the CPU time was in the kernel, and was not sampled.",
                                    units_share(unsampled, running).text);
    finding.advice = "To see which calls took it, record as root: sudo perfwalk record -- COMMAND";
    add_blind_spot(survey, finding, finding.weight, shown);
}

static void find_kernel_in_wall_time(Survey *survey, double shown) {
    const Analysis *waiting = survey->waiting;
    FunctionId row = analysis_symbols(waiting)->wait_rows[WAIT_RUNNING];
    if (!row)
        return;
    double unsampled = waiting->main.functions[row].total;
    double running = unsampled + analysis_selected(survey->work) * survey->work_scale;
    if (survey->work == waiting)
        running = unsampled + (double)recording_cpu_time(analysis_recording(waiting));
    Finding finding = survey_begin(survey, waiting, analysis_heaviest_node(waiting, row), unsampled);
    add_unsampled_kernel(survey, finding, unsampled, running, shown);
}

static double sum_unsampled_running(const Recording *recording, const Event *wall) {
    double sum = 0;
    for (size_t i = 0; i < wall->count; i++) {
        LocationId innermost = recording->stacks.items[wall->stack[i]].location;
        if (recording->locations.items[innermost].wait == WAIT_RUNNING)
            sum += sample_weight_between(wall, i, 0, UINT64_MAX);
    }
    return sum;
}

// Without an analysis of wall time there is no row to show, and the share is known only of the whole recording.
static void find_kernel_beside_work(Survey *survey, double shown) {
    const Analysis *work = survey->work;
    const Recording *recording = analysis_recording(work);
    EventId wall = recording_wall_time(recording);
    double sampled = (double)recording_cpu_time(recording);
    bool is_whole = !filter_is_active(&work->query.filter) && !work->query.transforms.count;
    if (wall == NO_ID || sampled <= 0 || !is_whole || work->query.event != findings_work_event(recording))
        return;
    double unsampled = sum_unsampled_running(recording, &recording->events.items[wall]);
    Finding finding = survey_begin(survey, work, NO_ID, unsampled * analysis_event(work)->weight / sampled);
    finding.has_no_figure = true;
    add_unsampled_kernel(survey, finding, unsampled, unsampled + sampled, shown);
}

// Context switches give the true running time. Where only user space was sampled, the rest of that was the kernel's.
static void find_unsampled_kernel(Survey *survey, double shown) {
    if (!analysis_recording(survey->work)->sources.items[0].sampling.user_only)
        return;
    if (survey->waiting)
        find_kernel_in_wall_time(survey, shown);
    else
        find_kernel_beside_work(survey, shown);
}

static Str first_sentence(Str text) {
    size_t end = str_find(text, ". ");
    return end == STR_NOT_FOUND ? text : str_slice(text, 0, end + 1);
}

// The first sentence or, where the first line leads up to commands with a colon, that line and its commands.
static const char *shorten_fix(Survey *survey, const Diagnosis *diagnosis) {
    if (!diagnosis->fix)
        return cause_meaning(diagnosis->cause);
    Str rest = strpool_str(&analysis_symbols(survey->work)->strings, diagnosis->fix), line = str_cut(&rest, '\n');
    bool leads_on = str_ends(line, ":");
    StrBuf text = {0};
    strbuf_add(&text, leads_on ? line : first_sentence(line));
    for (const char *gap = " "; leads_on && str_eat(&rest, "  "); gap = "; ") {
        strbuf_add_text(&text, gap);
        strbuf_add(&text, str_cut(&rest, '\n'));
    }
    if (leads_on && text.len > LONGEST_FIX) {
        strbuf_truncate(&text, line.len - 1);
        strbuf_add_text(&text, ". `perfwalk symbols` has the commands.");
    }
    const char *kept = arena_copy(&survey->texts, strbuf_str(&text));
    strbuf_free(&text);
    return kept;
}

static const char *describe_problem(Survey *survey, DiagnosisId id, Cause cause) {
    const char *module = problems_module_name(survey->work->profile, id);
    if (cause == CAUSE_NO_CALL_GRAPH)
        return "No stacks were recorded, so callers are missing.";
    if (!*module)
        module = "some code";
    if (cause == CAUSE_NO_DEBUG_INFO)
        return arena_printf(&survey->texts, "%s has no debug info, so lines are missing.", module);
    if (cause == CAUSE_INTERPRETER)
        return arena_printf(&survey->texts, "These are the functions of %s, not of the program that it runs.", module);
    if (cause_class(cause) == CAUSE_CLASS_STACK)
        return arena_printf(&survey->texts, "Stacks break in %s, so callers are missing.", module);
    if (cause == CAUSE_UNVERIFIED_BINARY)
        return arena_printf(&survey->texts, "The names in %s may be those of another build.", module);
    if (cause == CAUSE_DEBUG_INFO_INCOMPLETE)
        return arena_printf(&survey->texts, "The debug info of %s is incomplete, so lines are missing.", module);
    return arena_printf(&survey->texts, "Functions in %s have no names.", module);
}

// What the functions without a name cost by themselves, inside libraries too, and the row of the costliest; or NO_ID.
static NodeId find_unnamed(const Analysis *analysis, DiagnosisId diagnosis, double *total) {
    const Symbols *symbols = analysis_symbols(analysis);
    FunctionId best = NO_ID;
    double most = 0;
    *total = 0;
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        double self = analysis->main.functions[id].self;
        if (self <= 0 || !problems_same(analysis->profile, symbols_function(symbols, id)->diagnosis, diagnosis))
            continue;
        *total += self;
        if (self > most) {
            best = id;
            most = self;
        }
    }
    NodeId node = best == NO_ID ? NO_ID : analysis_heaviest_node(analysis, best);
    while (analysis_role(analysis, node) == FOLD_INSIDE)
        node = analysis->shape->parent[node];
    return node;
}

// The row that shows most of what functions without a name cost, and no more than that. `node` is one such row.
static NodeId find_largest_unnamed(const Analysis *analysis, DiagnosisId diagnosis, NodeId node, double total) {
    const Symbols *symbols = analysis_symbols(analysis);
    const double *totals = analysis->main.weights.total;
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        double held = analysis->main.functions[id].total;
        if (held <= totals[node] || held > total ||
            !problems_same(analysis->profile, symbols_function(symbols, id)->diagnosis, diagnosis))
            continue;
        NodeId row = analysis_heaviest_node(analysis, id);
        if (row != NO_ID && totals[row] > totals[node] && analysis_role(analysis, row) != FOLD_INSIDE)
            node = row;
    }
    return node;
}

// What a library does without names is still charged to the line that called it.
static bool is_charged_to_caller(const Analysis *analysis, NodeId node) {
    NodeId caller = survey_users_row(analysis, node);
    return caller != NO_ID && caller != node;
}

// A finding shows next to nothing if its function has no name, or is a library's whose callers are lost.
static bool hides_first(const Survey *survey, DiagnosisId id, double shown) {
    const Symbols *symbols = analysis_symbols(survey->work);
    for (size_t i = 0; i < survey->found.count; i++) {
        const Finding *finding = &survey->found.items[i];
        if (finding->weight < shown || finding->function == NO_ID || finding->analysis != survey->work)
            continue;
        CauseClass class = cause_class(symbols->diagnoses.items[id].cause);
        if (class == CAUSE_CLASS_STACK)
            return survey_users_row(survey->work, finding->node) == NO_ID;
        DiagnosisId own = symbols_function(symbols, finding->function)->diagnosis;
        return class == CAUSE_CLASS_UNNAMED && problems_same(survey->work->profile, own, id);
    }
    return false;
}

static void add_problem(Survey *survey, const Problem *problem, double shown) {
    const Analysis *work = survey->work;
    const Diagnosis *diagnosis = &analysis_symbols(work)->diagnoses.items[problem->diagnosis];
    double total = problem->total, hides = problem->recovers, least = NOTABLE_SHARE * analysis_selected(work);
    NodeId node = NO_ID;
    if (cause_class(diagnosis->cause) == CAUSE_CLASS_UNNAMED) {
        node = find_unnamed(work, problem->diagnosis, &total);
        hides = total;
    }
    if (is_charged_to_caller(work, node)) {
        least = analysis_selected(work) / 2;
        hides = 0;
    }
    if (total <= least || total * survey->work_scale <= NOTABLE_SHARE * shown)
        return;
    if (node != NO_ID && work->main.weights.total[node] < NOTABLE_SHARE * total)
        node = find_largest_unnamed(work, problem->diagnosis, node, total);
    Finding finding = survey_begin(survey, work, node, total);
    finding.function = NO_ID;
    finding.headline = describe_problem(survey, problem->diagnosis, diagnosis->cause);
    finding.advice = shorten_fix(survey, diagnosis);
    hides *= survey->work_scale;
    if (hides_first(survey, problem->diagnosis, shown))
        hides = MAX(hides, nextafter(shown, INFINITY));
    else if (cause_class(diagnosis->cause) == CAUSE_CLASS_STACK)
        hides *= LOST_CALL;
    add_blind_spot(survey, finding, hides, shown);
}

static void find_problems(Survey *survey, double shown) {
    Problems problems = problems_rank(survey->work);
    size_t most = survey->found.count + MOST_PROBLEMS;
    for (size_t i = 0; i < MIN(problems.count, MOST_SEARCHED) && survey->found.count < most; i++) {
        Cause cause = analysis_symbols(survey->work)->diagnoses.items[problems.items[i].diagnosis].cause;
        if (cause != CAUSE_NO_WAIT_STACK)
            add_problem(survey, &problems.items[i], shown);
    }
    vec_free(&problems);
}

void find_blind_spots(Survey *survey) {
    if (analysis_is_diff(survey->work))
        return;
    double costliest = survey_heaviest(survey);
    find_unsampled_kernel(survey, costliest);
    double shown = survey_heaviest(survey);
    find_short_run(survey, survey->waiting ? shown : costliest);
    find_problems(survey, shown);
}
