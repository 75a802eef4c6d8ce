// What the user wants to see of a profile. A Query owns its texts and names things by text or by thread and event id,
// so it stays valid when the symbols are replaced or the files are read again.
#pragma once

#include "core/base/error.h"
#include "core/model/profile.h"

typedef enum {
    BY_PROCESS,
    BY_THREAD_GROUP, // Threads whose names differ only in a number share a row.
    BY_THREAD,
    BY_NONE
} TopLevel;

typedef enum {
    TRANSFORM_FOCUS,              // The function becomes the root, over all its callers.
    TRANSFORM_MERGE,              // The function merges into its caller.
    TRANSFORM_DROP,               // Samples through the function are left out.
    TRANSFORM_COLLAPSE_MODULE,    // Calls within the module merge into the function that entered it.
    TRANSFORM_COLLAPSE_RECURSION, // A function that is already on the stack continues from its outer call.
    TRANSFORM_HIDE_KERNEL,
    TRANSFORM_KEEP_MATCHING, // --focus: only samples through a function that matches the search.
    TRANSFORM_HIDE_MATCHING, // --hide: matching frames merge into their callers.
    TRANSFORM_KEEP_MODULE,   // Only samples whose innermost frame is in the module.
} TransformKind;

typedef struct {
    TransformKind kind;
    char *name;   // A function's name or a search, if the kind takes one.
    char *module; // A module's name, if the kind takes a function or a module.
} Transform;

typedef enum {
    LIBRARIES_SHOW,
    LIBRARIES_FOLD, // A call into a library is one closed row.
    LIBRARIES_HIDE  // Its cost is its caller's own.
} LibraryMode;

typedef enum {
    GROUP_FUNCTION,
    GROUP_MODULE,
    GROUP_FILE,
    GROUP_NAMESPACE // The crate, or the outermost namespace or class.
} Grouping;

// A correction of whose code some functions are.
typedef struct {
    char *text; // A search, or the name of a group.
    bool is_search;
    Grouping grouping;
    bool is_users;
} OwnerRule;

// Which samples count. All conditions must hold.
typedef struct {
    char *comm;        // A pattern for the process's or the thread's name, or NULL.
    uint32_t pid, tid; // NO_ID for any.
    IdVec threads;     // Empty for any.
    uint64_t from, to; // Nanoseconds, `to` not included. 0 and UINT64_MAX for any.
    // The baseline has this range instead, unless it is empty. An event can so be compared with its own past.
    uint64_t before_from, before_to;
    bool range_is_whole; // Percentages are of all that lies in the range, not of the event.
} Filter;

typedef struct {
    EventId event;
    EventId baseline;   // The "before" of a diff, or NO_ID.
    EventId beside;     // An event to show beside the first, with their ratio; or NO_ID. A baseline takes its place.
    bool adds_cpu_time; // Wall time gets CPU time beside it, if nothing else is there.
    bool opens_on_pair; // query_choose_event sets `beside` too, where just two events were sampled.
    bool normalize;     // Scale the baseline to the event's total, which compares shares.
    bool absolute;      // Otherwise query_name_event sets `normalize` for runs that took equally long.
    bool relative;      // Percentages are of what the filter and the transforms leave.
    TopLevel by;
    bool inlines;
    bool group_unnamed; // The bare addresses in a Windows module are one function.
    bool lines;         // Find the costly lines, and where calls are made.
    LibraryMode libraries;
    VEC(OwnerRule) owner_rules; // A later one overrules an earlier.
    bool hide_idle; // Leave out the idle waits of wall-time, unless the filter names threads. See idle_waits.h.
    Filter filter;
    VEC(Transform) transforms; // Applied in order.
} Query;

// A series is the samples of one event in a range of time. All the series of an analysis share one tree.
enum {
    MAIN_SERIES,
    OTHER_SERIES,
    MOST_SERIES
};

typedef enum {
    ROLE_MAIN,     // It orders the rows, and the costly lines and the timeline are of it.
    ROLE_BASELINE, // The "before" of a diff. Rows are then ordered by how much they grew.
    ROLE_PART,     // CPU time beside wall time: a part of the main series.
    ROLE_DIVISOR,  // Any other event. Rows give the ratio of the main series to it.
} SeriesRole;

// What follows for an analysis from the role of its last series.
typedef struct {
    const char *self_key, *total_key; // Of that series, in JSON.
    const char *heat_name;            // What orders the rows.
    const char *main_alone;           // A sentence for a page that shows only the main series, or NULL.
    bool has_causes; // The main series' costly lines, waits and leads explain why rows rank as they do.
    bool can_switch_event;
} RoleTraits;

const RoleTraits *query_role_traits(SeriesRole role);

typedef struct {
    SeriesRole role;
    EventId event;
    uint64_t from, to;
} SeriesPlan;

// Fills in the series that the query asks for, and returns their number.
size_t query_plan_series(const Query *query, const Recording *recording, SeriesPlan plans[MOST_SERIES]);

// Everything, by process, with inline frames. The event is NO_ID until query_choose_event.
Query query_default(void);

// Sets the event to the busiest, or both sides if the recording is a diff.
void query_choose_event(Query *query, const Recording *recording);

// The same for the event called `name`, unless that is NULL; with `diff`, on both sides. Outside a diff, "A,B" names an
// event and one to show beside it. Fails if there is none.
bool query_name_event(Query *query, const Recording *recording, const char *name, bool diff, Error *error);

// Whether both sides of a diff have wall time, and another event.
bool query_can_switch_time(const Query *query, const Recording *recording);

// Takes such a diff to wall time, or from there to its usual event.
void query_switch_time(Query *query, const Recording *recording);

// Takes a diff of weights to wall time if waiting is its larger change. Returns whether it did.
bool query_follow_waits(Query *query, const Recording *recording);

// The row under which a thread's samples go. The top level must not be BY_NONE.
FunctionId query_heading(const Query *query, ThreadFunctions thread);

// The texts are copied, and may be NULL.
void query_add_transform(Query *query, TransformKind kind, const char *name, const char *module);
void query_remove_transform(Query *query, size_t index);

// The rule's text is copied.
void query_add_owner_rule(Query *query, OwnerRule rule, const char *text);
bool query_owner_rules_equal(const Query *a, const Query *b);

// Adds a phrase such as "focus on main". Names are whole and not yet inert.
void transform_describe(const Transform *transform, StrBuf *out);

bool transform_equal(const Transform *a, const Transform *b);

bool filter_has_range(const Filter *filter);
bool filter_is_active(const Filter *filter);
bool filter_equal(const Filter *a, const Filter *b);

Query query_copy(const Query *query);
void query_free(Query *query);
