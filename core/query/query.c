#include "core/query/query.h"

#include "core/model/runs.h"

static bool texts_equal(const char *a, const char *b) {
    return str_equal(str_from(a), str_from(b));
}

Query query_default(void) {
    return (Query){.event = NO_ID,
                   .baseline = NO_ID,
                   .beside = NO_ID,
                   .by = BY_PROCESS,
                   .inlines = true,
                   .filter = {.pid = NO_ID, .tid = NO_ID, .to = UINT64_MAX}};
}

static void choose_pair(Query *query, const Recording *recording) {
    IdVec sampled = {0};
    for (EventId id = 0; id < recording->events.count; id++)
        if (recording->events.items[id].count && !event_traits(&recording->events.items[id])->is_derived)
            vec_push(&sampled, id);
    if (sampled.count == 2) {
        query->event = sampled.items[0];
        query->beside = sampled.items[1];
    }
    vec_free(&sampled);
}

void query_choose_event(Query *query, const Recording *recording) {
    query->baseline = recording->before;
    query->beside = NO_ID;
    query->event = recording->after != NO_ID ? recording->after : recording_busiest_event(recording);
    if (query->opens_on_pair)
        choose_pair(query, recording);
}

// A name may hold commas itself, as "cpu/event=0x3c,umask=0/" does, so the text is tried at each of them.
static bool find_pair(Query *query, const Recording *recording, const char *names) {
    EventId count = (EventId)recording->events.count;
    for (const char *comma = strchr(names, ','); comma && comma[1]; comma = strchr(comma + 1, ',')) {
        char *name = str_copy((Str){names, (size_t)(comma - names)});
        EventId first = *name ? recording_find_event(recording, name, 0, count) : NO_ID;
        EventId second = recording_find_event(recording, comma + 1, 0, count);
        free(name);
        if (first != NO_ID && second != NO_ID && first != second) {
            query->event = first;
            query->beside = second;
            return true;
        }
    }
    return false;
}

static bool find_event(const Recording *recording, const char *name, EventId from, EventId to, EventId *event,
                       Error *error) {
    *event = recording_find_event(recording, name, from, to);
    if (*event != NO_ID)
        return true;
    if (strcmp(name, WALL_TIME_NAME) == 0)
        return error_set(error, "`perfwalk record` takes them by default; for perf and Windows, see docs/waits.md",
                         "this profile has no wall-time, as it was recorded without context switches");
    StrBuf remedy = {0};
    for (EventId id = from; id < to; id++)
        strbuf_printf(&remedy, "%s%s", id == from ? "use one of: " : ", ",
                      recording_text(recording, recording->events.items[id].name));
    if (strchr(name, ','))
        strbuf_add_text(&remedy, "; outside a diff, A,B shows two different ones side by side");
    error_set(error, strbuf_text(&remedy), "no one event is called '%s'", name);
    strbuf_free(&remedy);
    return false;
}

static bool name_events(Query *query, const Recording *recording, const char *name, bool diff, Error *error) {
    query_choose_event(query, recording);
    if (!name)
        return true;
    EventId count = (EventId)recording->events.count, split = diff ? recording->first_after : 0;
    query->baseline = query->beside = NO_ID;
    bool may_be_pair = !diff && recording_find_event(recording, name, 0, count) == NO_ID;
    if (may_be_pair && find_pair(query, recording, name))
        return true;
    return find_event(recording, name, split, count, &query->event, error) &&
           (!diff || find_event(recording, name, 0, split, &query->baseline, error));
}

static bool took_equally_long(const Query *query, const Recording *recording) {
    if (query->baseline == NO_ID || !event_traits(&recording->events.items[query->event])->is_cpu_time)
        return false;
    return runs_compare_lengths(runs_times(recording, query->baseline), runs_times(recording, query->event)) ==
           RUNS_BOUNDED;
}

bool query_name_event(Query *query, const Recording *recording, const char *name, bool diff, Error *error) {
    if (!name_events(query, recording, name, diff, error))
        return false;
    if (!query->absolute && took_equally_long(query, recording))
        query->normalize = true;
    return true;
}

bool query_can_switch_time(const Query *query, const Recording *recording) {
    if (query->baseline == NO_ID || query->baseline == query->event || recording->after == NO_ID)
        return false;
    EventId before = runs_wall_time(recording, query->baseline), after = runs_wall_time(recording, query->event);
    return before != NO_ID && after != NO_ID && before != recording->before && after != recording->after;
}

void query_switch_time(Query *query, const Recording *recording) {
    EventId wall = runs_wall_time(recording, query->event);
    if (query->event == wall) {
        query_choose_event(query, recording);
        return;
    }
    query->event = wall;
    query->baseline = runs_wall_time(recording, query->baseline);
}

bool query_follow_waits(Query *query, const Recording *recording) {
    if (query->normalize || !query_can_switch_time(query, recording) ||
        !runs_differ_by_waiting(runs_times(recording, query->baseline), runs_times(recording, query->event)))
        return false;
    query_switch_time(query, recording);
    return true;
}

const RoleTraits *query_role_traits(SeriesRole role) {
    static const RoleTraits traits[] = {
        [ROLE_MAIN] = {"self", "total", "cost", .has_causes = true, .can_switch_event = true},
        [ROLE_BASELINE] = {"self_before", "total_before", "growth",
                           "These are the costs after the change, not the difference.", .has_causes = false},
        [ROLE_PART] = {"self_second", "total_second", "cost", .has_causes = true, .can_switch_event = true},
        [ROLE_DIVISOR] = {"self_second", "total_second", "cost", "These are the costs of the first event alone.",
                          .has_causes = true, .can_switch_event = true},
    };
    return &traits[role];
}

static EventId find_cpu_time(const Recording *recording, EventId wall_time) {
    if (recording->first_after != NO_ID || !event_traits(&recording->events.items[wall_time])->has_waits)
        return NO_ID;
    for (EventId id = 0; id < recording->events.count; id++)
        if (recording->events.items[id].count && event_traits(&recording->events.items[id])->is_cpu_time)
            return id;
    return NO_ID;
}

static SeriesPlan plan_other_series(const Query *query, const Recording *recording) {
    const Filter *filter = &query->filter;
    if (query->baseline != NO_ID && filter->before_from < filter->before_to)
        return (SeriesPlan){ROLE_BASELINE, query->baseline, filter->before_from, filter->before_to};
    if (query->baseline != NO_ID)
        return (SeriesPlan){ROLE_BASELINE, query->baseline, filter->from, filter->to};
    if (query->beside != NO_ID)
        return (SeriesPlan){ROLE_DIVISOR, query->beside, filter->from, filter->to};
    EventId cpu_time = query->adds_cpu_time ? find_cpu_time(recording, query->event) : NO_ID;
    return (SeriesPlan){ROLE_PART, cpu_time, filter->from, filter->to};
}

size_t query_plan_series(const Query *query, const Recording *recording, SeriesPlan plans[MOST_SERIES]) {
    plans[MAIN_SERIES] = (SeriesPlan){ROLE_MAIN, query->event, query->filter.from, query->filter.to};
    plans[OTHER_SERIES] = plan_other_series(query, recording);
    return plans[OTHER_SERIES].event == NO_ID ? 1 : 2;
}

FunctionId query_heading(const Query *query, ThreadFunctions thread) {
    if (query->by == BY_THREAD)
        return thread.thread;
    return query->by == BY_THREAD_GROUP ? thread.group : thread.process;
}

void query_add_transform(Query *query, TransformKind kind, const char *name, const char *module) {
    vec_push(&query->transforms, (Transform){kind, memory_strdup_or_null(name), memory_strdup_or_null(module)});
}

void query_remove_transform(Query *query, size_t index) {
    Transform *transform = &query->transforms.items[index];
    free(transform->name);
    free(transform->module);
    memmove(transform, transform + 1, (--query->transforms.count - index) * sizeof *transform);
}

void query_add_owner_rule(Query *query, OwnerRule rule, const char *text) {
    rule.text = memory_strdup(text);
    vec_push(&query->owner_rules, rule);
}

bool query_owner_rules_equal(const Query *a, const Query *b) {
    if (a->owner_rules.count != b->owner_rules.count)
        return false;
    for (size_t i = 0; i < a->owner_rules.count; i++) {
        OwnerRule left = a->owner_rules.items[i], right = b->owner_rules.items[i];
        if (left.is_search != right.is_search || left.grouping != right.grouping || left.is_users != right.is_users ||
            !texts_equal(left.text, right.text))
            return false;
    }
    return true;
}

void transform_describe(const Transform *transform, StrBuf *out) {
    static const char *const phrases[] = {
        [TRANSFORM_FOCUS] = "focus on ",
        [TRANSFORM_MERGE] = "merge ",
        [TRANSFORM_DROP] = "drop ",
        [TRANSFORM_COLLAPSE_MODULE] = "collapse ",
        [TRANSFORM_COLLAPSE_RECURSION] = "collapse recursion",
        [TRANSFORM_HIDE_KERNEL] = "hide kernel",
        [TRANSFORM_KEEP_MATCHING] = "only through ",
        [TRANSFORM_HIDE_MATCHING] = "hide ",
        [TRANSFORM_KEEP_MODULE] = "only in ",
    };
    const char *phrase = phrases[transform->kind];
    bool of_module = transform->kind == TRANSFORM_COLLAPSE_MODULE || transform->kind == TRANSFORM_KEEP_MODULE;
    strbuf_add_text(out, phrase);
    if (str_ends(str_from(phrase), " "))
        strbuf_add_text(out, of_module ? transform->module : transform->name);
}

bool transform_equal(const Transform *a, const Transform *b) {
    return a->kind == b->kind && texts_equal(a->name, b->name) && texts_equal(a->module, b->module);
}

bool filter_has_range(const Filter *filter) {
    return filter->from || filter->to != UINT64_MAX;
}

bool filter_is_active(const Filter *filter) {
    Filter none = query_default().filter;
    return !filter_equal(filter, &none);
}

bool filter_equal(const Filter *a, const Filter *b) {
    if (a->threads.count != b->threads.count)
        return false;
    for (size_t i = 0; i < a->threads.count; i++)
        if (a->threads.items[i] != b->threads.items[i])
            return false;
    return texts_equal(a->comm, b->comm) && a->pid == b->pid && a->tid == b->tid && a->from == b->from &&
           a->to == b->to && a->before_from == b->before_from && a->before_to == b->before_to &&
           a->range_is_whole == b->range_is_whole;
}

Query query_copy(const Query *query) {
    Query copy = *query;
    copy.filter.comm = memory_strdup_or_null(query->filter.comm);
    copy.filter.threads = (IdVec){0};
    for (size_t i = 0; i < query->filter.threads.count; i++)
        vec_push(&copy.filter.threads, query->filter.threads.items[i]);
    memset(&copy.transforms, 0, sizeof copy.transforms);
    for (size_t i = 0; i < query->transforms.count; i++) {
        const Transform *transform = &query->transforms.items[i];
        query_add_transform(&copy, transform->kind, transform->name, transform->module);
    }
    memset(&copy.owner_rules, 0, sizeof copy.owner_rules);
    for (size_t i = 0; i < query->owner_rules.count; i++)
        query_add_owner_rule(&copy, query->owner_rules.items[i], query->owner_rules.items[i].text);
    return copy;
}

void query_free(Query *query) {
    while (query->transforms.count)
        query_remove_transform(query, query->transforms.count - 1);
    vec_free(&query->transforms);
    while (query->owner_rules.count)
        free(vec_pop(&query->owner_rules).text);
    vec_free(&query->owner_rules);
    vec_free(&query->filter.threads);
    free(query->filter.comm);
    query->filter.comm = NULL;
}
