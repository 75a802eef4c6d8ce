// The Annotate page: a function's source and assembly with the cost of each line. Following a call opens the callee
// over it, and going back returns.
#include "tui/views/code/annotate.h"

#include "core/query/change.h"
#include "core/query/owners.h"
#include "tui/views/code/annotate_draw.h"
#include "tui/views/code/annotate_editor.h"

enum {
    SHIFT_STEP = 8,
    FURTHEST_SHIFT = 400
};

typedef struct {
    VEC(Visit) visits; // The one on screen is last.
    bool has_choice;   // The user has chosen what to show.
    Show choice;
} Annotate;

typedef struct {
    Analysis *analysis;
    Subject subject;
    Annotation *annotation;
} AnnotateJob;

static void annotate_job_run(void *data, Progress *progress) {
    AnnotateJob *job = data;
    job->annotation = annotation_make(job->analysis, &job->subject, progress);
}

static void annotate_job_free(void *data) {
    AnnotateJob *job = data;
    annotation_free(job->annotation);
    analysis_release(job->analysis);
    vec_free(&job->subject.nodes);
    free(job);
}

static Visit *annotate_top(Annotate *annotate) {
    return annotate->visits.count ? &vec_last(&annotate->visits) : NULL;
}

// A job is always for the visit on screen, so this follows every change to that.
static void annotate_request(Annotate *annotate, Explorer *explorer) {
    const Visit *visit = annotate_top(annotate);
    Worker *worker = explorer_view_worker(explorer, VIEW_ANNOTATE);
    if (!visit || visit->is_current) {
        worker_cancel(worker);
        return;
    }
    AnnotateJob *job = memory_zeroed(1, sizeof *job);
    *job = (AnnotateJob){analysis_retain(visit->analysis), visit->subject, NULL};
    job->subject.nodes = (IdVec){0};
    for (size_t i = 0; !visit->all_paths && i < visit->subject.nodes.count; i++)
        vec_push(&job->subject.nodes, visit->subject.nodes.items[i]);
    worker_submit(worker, (Job){annotate_job_run, annotate_job_free, job});
}

static void annotate_collect(void *state, Explorer *explorer) {
    Annotate *annotate = state;
    AnnotateJob *job = worker_collect(explorer_view_worker(explorer, VIEW_ANNOTATE));
    if (!job)
        return;
    Visit *visit = annotate_top(annotate);
    if (job->annotation) {
        Show natural = visit->wanted || !listing_has_source(job->annotation) ? SHOW_BOTH : SHOW_SOURCE;
        Show kept = visit->annotation ? visit->show : natural;
        visit_adopt(visit, job->annotation, annotate->has_choice ? annotate->choice : kept);
        job->annotation = NULL;
    }
    annotate_job_free(job);
}

static void annotate_keep(Annotate *annotate, size_t count) {
    while (annotate->visits.count > count)
        visit_free(&vec_pop(&annotate->visits));
}

static void annotate_push(Annotate *annotate, Explorer *explorer, Subject subject) {
    if (annotate->visits.count)
        subject.series = annotate_top(annotate)->subject.series;
    Visit visit = visit_make(explorer_analysis(explorer), subject);
    visit.list.area.height = explorer->screen.height * 2 / 3;
    vec_push(&annotate->visits, visit);
    annotate_request(annotate, explorer);
}

static void annotate_update(void *state, Explorer *explorer) {
    Annotate *annotate = state;
    size_t kept = 0;
    while (kept < annotate->visits.count && visit_translate(&annotate->visits.items[kept], explorer_analysis(explorer)))
        kept++;
    annotate_keep(annotate, kept);
    annotate_request(annotate, explorer);
}

// A gain is seen in the code that had the cost.
static size_t telling_series(const Analysis *analysis, FunctionId function) {
    Costs cost = analysis_function_cost(analysis, function);
    Change change = change_of_total(analysis, cost);
    bool is_gain = change == CHANGE_SHRANK || change == CHANGE_VANISHED;
    bool ran_only_before = analysis_is_diff(analysis) && cost.main.total == 0;
    return is_gain || ran_only_before ? OTHER_SERIES : MAIN_SERIES;
}

static void annotate_open(Annotate *annotate, Explorer *explorer, Selection selection, SourcePlace line) {
    Subject subject = {selection.function, .series = telling_series(explorer_analysis(explorer), selection.function)};
    if (selection.node != NO_ID)
        vec_push(&subject.nodes, selection.node);
    annotate_keep(annotate, 0);
    annotate_push(annotate, explorer, subject);
    annotate_top(annotate)->wanted_line = line;
}

// What there is to change about a call into a library is the user's line that makes it.
static void annotate_show(void *state, Explorer *explorer, Selection selection) {
    const Analysis *analysis = explorer_analysis(explorer);
    if (selection.function == NO_ID)
        return;
    const Finding *finding = findings_at(explorer_findings(explorer), analysis, selection.node);
    if (finding && finding->place && (!selection.place || selection.place == finding->place)) {
        NodeId node = selection.node;
        while (node != NO_ID && analysis->shape->function[node] != finding->function)
            node = analysis->shape->parent[node];
        annotate_open(state, explorer, (Selection){finding->function, node, 0}, finding->source);
        return;
    }
    PlaceId place = selection.place;
    const CostlyLine *line = selection.place ? costly_lines_at(analysis, selection.place)
                                             : costly_line_for(analysis, selection.function, selection.node);
    if (line && line->place && line->function != selection.function &&
        owner_is_library(analysis->owners->of[selection.function])) {
        NodeId caller = selection.node == NO_ID ? NO_ID : analysis->shape->parent[selection.node];
        selection = caller == NO_ID ? (Selection){line->function, NO_ID, 0}
                                    : (Selection){analysis->shape->function[caller], caller, 0};
    }
    // The costly lines are the second side's, and may have moved since the first.
    if (line && telling_series(analysis, selection.function) == MAIN_SERIES)
        place = line->place;
    annotate_open(state, explorer, selection, costly_source(analysis, place));
}

void annotate_open_at(Explorer *explorer, FunctionId function, uint64_t address, uint32_t line) {
    explorer_show(explorer, VIEW_ANNOTATE, NO_SELECTION);
    Annotate *annotate = explorer_view(explorer, VIEW_ANNOTATE)->state;
    annotate_open(annotate, explorer, (Selection){function, NO_ID, 0},
                  (SourcePlace){symbols_function(analysis_symbols(explorer_analysis(explorer)), function)->file, line});
    annotate_top(annotate)->wanted = address;
}

static Selection annotate_selection(void *state) {
    const Visit *visit = annotate_top(state);
    if (!visit)
        return NO_SELECTION;
    bool has_path = !visit->all_paths && visit->subject.nodes.count;
    return (Selection){visit->subject.function, has_path ? visit->subject.nodes.items[0] : NO_ID, 0};
}

static void annotate_step_hot(Visit *visit, Explorer *explorer, bool onward) {
    size_t count = visit->hottest.count, rank = 0;
    if (!count) {
        explorer_say(explorer, "No line has samples.");
        return;
    }
    while (rank < count && visit->hottest.items[rank] != visit->list.cursor)
        rank++;
    size_t step = onward ? 1 : count - 1;
    rank = rank == count ? 0 : (rank + step) % count;
    visit_go(visit, visit->hottest.items[rank]);
    explorer_say(explorer, "Hot line %zu of %zu.", rank + 1, count);
}

static void annotate_cycle(Annotate *annotate, Visit *visit, Explorer *explorer) {
    Show next = (visit->show + 1) % SHOW_COUNT;
    if (listing_possible(visit->annotation, next) != next) {
        explorer_warn(explorer, "There is no %s to show.", visit->show == SHOW_SOURCE ? "assembly" : "source");
        return;
    }
    annotate->has_choice = true;
    annotate->choice = next;
    visit_show(visit, next);
}

static bool annotate_follow_instruction(Annotate *annotate, Visit *visit, Explorer *explorer, uint32_t index) {
    const CodeInstruction *instruction = &visit->annotation->instructions.items[index];
    ModuleId module = visit->annotation->bodies.items[instruction->body].module;
    if (instruction->jumps_to != NO_ID) {
        vec_push(&visit->jumped, (uint32_t)visit->list.cursor);
        visit_go(visit, visit_find_instruction(visit, instruction->jumps_to));
    } else if (instruction->callee != NO_ID) {
        annotate_push(annotate, explorer, visit_callee(visit, instruction->callee));
    } else if (instruction->target) {
        annotate_push(annotate, explorer, (Subject){NO_ID, .module = module, .address = instruction->target});
    } else {
        return false;
    }
    return true;
}

// From a line of source: its costliest call, or else the first that its code makes.
static bool annotate_follow_line(Annotate *annotate, Visit *visit, Explorer *explorer, uint32_t line) {
    const Annotation *annotation = visit->annotation;
    for (size_t i = 0; i < annotation->calls.count; i++) {
        if (annotation->calls.items[i].line == line) {
            annotate_push(annotate, explorer, visit_callee(visit, annotation->calls.items[i].function));
            return true;
        }
    }
    for (uint32_t i = 0; i < annotation->instructions.count; i++)
        if (annotation->instructions.items[i].line == line && annotation->instructions.items[i].flow == FLOW_CALL)
            return annotate_follow_instruction(annotate, visit, explorer, i);
    return false;
}

static bool annotate_follow(Annotate *annotate, Visit *visit, Explorer *explorer, const ListingRow *row) {
    switch (row->kind) {
    case LISTING_INSTRUCTION:
        return annotate_follow_instruction(annotate, visit, explorer, row->index);
    case LISTING_SOURCE:
        return annotate_follow_line(annotate, visit, explorer, row->line);
    case LISTING_CALL:
        annotate_push(annotate, explorer, visit_callee(visit, visit->annotation->calls.items[row->index].function));
        return true;
    case LISTING_DATA:
        visit_show(visit, SHOW_BOTH);
        return true;
    default:
        return false;
    }
}

static bool annotate_back(Annotate *annotate, Visit *visit, Explorer *explorer) {
    if (visit->jumped.count) {
        visit_go(visit, vec_pop(&visit->jumped));
        return true;
    }
    if (annotate->visits.count == 1) {
        worker_cancel(explorer_view_worker(explorer, VIEW_ANNOTATE));
        return false;
    }
    annotate_keep(annotate, annotate->visits.count - 1);
    annotate_request(annotate, explorer);
    return true;
}

static bool annotate_act_on_row(Annotate *annotate, Visit *visit, Explorer *explorer, Action action) {
    const ListingRow *row = visit_row(visit);
    if (action == ACTION_CYCLE_CODE) {
        annotate_cycle(annotate, visit, explorer);
    } else if (action == ACTION_NEXT_HOT_LINE || action == ACTION_PREVIOUS_HOT_LINE) {
        visit->moved = true;
        annotate_step_hot(visit, explorer, action == ACTION_NEXT_HOT_LINE);
    } else if (action == ACTION_FOLLOW) {
        // The ids of an annotation that is being replaced may be of other symbols.
        if (visit->is_current && !annotate_follow(annotate, visit, explorer, row))
            explorer_say(explorer, "This row leads to no known call or jump.");
    } else if (action == ACTION_EDIT && row->file == NO_ID) {
        explorer_warn(explorer, "This row has no line of source.");
    } else if (action == ACTION_EDIT) {
        annotate_edit(explorer, &visit->annotation->files.items[row->file], row->number);
    } else if (action == ACTION_LEFT || action == ACTION_RIGHT) {
        visit->shift = action == ACTION_LEFT ? visit->shift - MIN(visit->shift, SHIFT_STEP)
                                             : MIN(visit->shift + SHIFT_STEP, FURTHEST_SHIFT);
    } else if (list_act(&visit->list, action)) {
        visit->moved = true;
    } else {
        return false;
    }
    return true;
}

static bool annotate_act(void *state, Explorer *explorer, Action action) {
    Visit *visit = annotate_top(state);
    if (!visit)
        return false;
    if (action == ACTION_BACK)
        return annotate_back(state, visit, explorer);
    if (action == ACTION_TOGGLE && visit->subject.nodes.count) {
        visit->all_paths = !visit->all_paths;
        visit->is_current = false;
        annotate_request(state, explorer);
        return true;
    }
    if (action == ACTION_NORMALIZE && analysis_is_diff(visit->analysis)) {
        visit->subject.series = visit->subject.series == MAIN_SERIES ? OTHER_SERIES : MAIN_SERIES;
        visit->is_current = visit->moved = false;
        annotate_request(state, explorer);
        return true;
    }
    if (visit->rows.count)
        return annotate_act_on_row(state, visit, explorer, action);
    return action == ACTION_NEXT_HOT_LINE || action == ACTION_PREVIOUS_HOT_LINE;
}

static void annotate_click(void *state, Explorer *explorer, int row, int column) {
    Visit *visit = annotate_top(state);
    size_t before = visit ? visit->list.cursor : 0;
    if (!visit || !visit->rows.count || !list_click(&visit->list, row, column))
        return;
    visit->moved = true;
    if (visit->list.cursor == before)
        annotate_act(state, explorer, ACTION_FOLLOW);
}

static void annotate_draw(void *state, Explorer *explorer, Area area, Footer *footer) {
    Visit *visit = annotate_top(state);
    Pen pen = pen_at(&explorer->theme, area, 0);
    if (visit)
        annotate_draw_visit(visit, explorer, area, footer);
    else
        pen_text(&pen, STYLE_PLAIN, "The function is no longer in the profile.");
}

static void annotate_close(void *state) {
    Annotate *annotate = state;
    annotate_keep(annotate, 0);
    vec_free(&annotate->visits);
}

static const Hint annotate_hints[] = {{ACTION_NEXT_HOT_LINE, "next hot"},
                                      {ACTION_CYCLE_CODE, "source/asm"},
                                      {ACTION_FOLLOW, "follow"},
                                      {ACTION_EDIT, "edit"},
                                      {ACTION_BACK, "back"},
                                      {ACTION_TOGGLE, "this path/all"},
                                      {0}};

const View annotate_view = {
    .name = "Annotate",
    .hints = annotate_hints,
    .size = sizeof(Annotate),
    .update = annotate_update,
    .show = annotate_show,
    .collect = annotate_collect,
    .draw = annotate_draw,
    .act = annotate_act,
    .click = annotate_click,
    .selection = annotate_selection,
    .close = annotate_close,
};
