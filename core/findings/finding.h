// One thing to change, or to know before changing anything; and what each kind of finding is given to look at.
#pragma once

#include "core/base/arena.h"
#include "core/findings/changes.h"
#include "core/findings/statements.h"

// In the order in which they are sought. A kind may look at what the earlier ones have found.
typedef enum {
    FINDING_CHANGE,
    FINDING_WAIT,
    FINDING_CALL,
    FINDING_LINE,
    FINDING_COMMAND,
    FINDING_BLIND,
    FINDING_IDLE,
    FINDING_KIND_COUNT
} FindingKind;

// Its texts are whole, and not yet inert.
typedef struct {
    FindingKind kind;
    const Analysis *analysis; // Its node, place and total are of this one.
    NodeId node;              // The row that shows it, or NO_ID.
    FunctionId function;      // That holds the line, or NO_ID.
    FunctionId calls;         // The function that takes most of it, or NO_ID.
    PlaceId place;
    SourcePlace source;
    double total;         // Of a change, the growth.
    double weight;        // Ranks it. Where two events are weighed together, in nanoseconds.
    const char *headline; // A sentence that takes the place of the line and the function, or NULL.
    const char *advice;   // What to change, as a sentence.
    const char *code;     // The text of the line, or NULL. Whoever can read files fills it in.
    const char *overlap;  // Such as "within #1", if it shares cost with an earlier finding; or NULL.
    bool has_no_figure;   // Its total would be mistaken for a cost.
} Finding;

typedef VEC(Finding) FindingList;

// The analyses that findings are drawn from. They are one and the same if only wall time is looked at.
typedef struct {
    Analysis *work;
    Analysis *waiting; // Of wall time, or NULL.
} Evidence;

#define FINDING_FEW_SAMPLES 100u
#define SURVEY_WHOLE_RUN 0.97 // Of the selection: a call that holds so much is just the program.

// A search for findings that is under way.
typedef struct {
    const Analysis *work, *waiting;
    FindingKind kind;      // That is being sought.
    double work_scale;     // From the unit of `work` to that of the weights.
    double elapsed;        // Of the selection, in nanoseconds; or 0.
    NodeId idle_task;      // Its row in `work`, or NO_ID.
    Statements statements; // Of `work`, without the idle task's.
    bool is_flat;          // No statement stands out, so the largest parts of the tree take their place.
    LineReader source;
    SideReader sides; // In a diff.
    FindingList found;
    Arena texts;
} Survey;

// A finding at a row, or at none, that weighs what it costs.
Finding survey_begin(const Survey *survey, const Analysis *analysis, NodeId node, double total);
Finding survey_begin_statement(const Survey *survey, const Statement *statement);

// The greatest weight that has been found so far.
double survey_heaviest(const Survey *survey);

// A function's name, short enough for a sentence.
const char *survey_name(Survey *survey, FunctionId function);

// The nearest row of the user's code at or above a node, or NO_ID.
NodeId survey_users_row(const Analysis *analysis, NodeId node);

// Whether a row of `work` belongs to the idle task.
bool survey_is_idle_task(const Survey *survey, NodeId node);
