// Holds the numbers of every view, under random filters and transforms, against a count over the samples one by one.
// A stack is a string here: a digit for the process, then a letter for each frame.
#include "core/model/builder.h"
#include "core/query/hot.h"
#include "core/query/problems.h"
#include "core/query/search.h"
#include "core/query/timeline.h"
#include "tests/support/unit.h"

enum {
    SEEDS = 150,
    QUERIES = 8,
    SAMPLES = 60,
    DEEPEST = 9,
    THREADS = 4,
    DURATION = 100,
    HIDDEN = '#'
};

static const char letters[] = "abcdefg";
static const char *const modules[] = {"app", "app", "lib", "lib", "libc.so.6", "kernel", "app"};
#define UNNAMED 'g'

typedef struct {
    char path[DEEPEST + 3];
    uint32_t thread;
    uint64_t time;
    double weight;
} Plain;

typedef struct {
    uint64_t random;
    Plain recorded[SAMPLES];
    Plain kept[SAMPLES]; // As the query leaves them; a weight of 0 if it leaves them out.
    Analysis *analysis;
} World;

static uint32_t pick(World *world, size_t count) {
    return (uint32_t)(hash_u64(++world->random) % count);
}

static const char *module_of(char letter) {
    return letter >= 'a' ? modules[letter - 'a'] : "";
}

static LocationId add_location(Builder *builder, char letter, uint64_t address) {
    Module module = {.path = builder_string(builder, str_from(module_of(letter))),
                     .flags = letter == 'f' ? MODULE_IN_KERNEL : 0};
    Location location = {.address = address,
                         .module = builder_module(builder, &module),
                         .name = builder_string(builder, (Str){&letter, 1}),
                         .cause = letter == UNNAMED ? CAUSE_STRIPPED : CAUSE_NONE};
    return builder_location(builder, &location);
}

static void add_sample(World *world, Builder *builder, Plain *plain) {
    *plain = (Plain){.thread = pick(world, THREADS), .weight = 1 + pick(world, 9)};
    plain->time = plain == world->recorded ? 0 : pick(world, DURATION);
    plain->path[0] = (char)('0' + plain->thread / 2);
    StackId stack = NO_ID;
    for (size_t depth = 1, deepest = 1 + pick(world, DEEPEST); depth <= deepest; depth++) {
        plain->path[depth] = letters[pick(world, depth < 3 ? 3 : strlen(letters))];
        stack = builder_stack(builder, stack, add_location(builder, plain->path[depth], pick(world, 2)));
    }
    builder_sample(builder, 0,
                   &(Sample){.stack = stack, .thread = plain->thread, .weight = plain->weight, .time = plain->time});
}

static Profile *make_profile(World *world) {
    Builder *builder = builder_new();
    builder_begin_source(builder, "random", "test");
    builder_event(builder, STR("ticks"), UNIT_EVENTS, EVENT_HAS_TIME);
    for (uint32_t thread = 0; thread < THREADS; thread++)
        builder_thread(builder, thread / 2, thread, thread / 2 ? STR("1") : STR("0"), STR(""));
    for (size_t i = 0; i < SAMPLES; i++)
        add_sample(world, builder, &world->recorded[i]);
    Error error;
    Recording *recording = builder_finish(builder, &error);
    Symbols *symbols = symbols_new(recording);
    symbols_complete(symbols, recording);
    Profile *profile = profile_new(recording, symbols);
    recording_release(recording);
    return profile;
}

static void change_query(World *world, Query *query) {
    char name[2] = {letters[pick(world, strlen(letters))], 0};
    uint32_t change = pick(world, 9);
    if (change == 0) {
        query->filter.pid = pick(world, 2) ? pick(world, 2) : NO_ID;
    } else if (change == 1) {
        query->filter.from = pick(world, DURATION / 2);
        query->filter.to = query->filter.from + 1 + pick(world, DURATION);
    } else if (change == 2) {
        vec_push(&query->filter.threads, pick(world, THREADS));
    } else if (change == 3 && query->transforms.count) {
        query_remove_transform(query, pick(world, query->transforms.count));
    } else if (change == 4) {
        query->by = query->by == BY_NONE ? BY_PROCESS : BY_NONE;
    } else {
        TransformKind kind = (TransformKind)pick(world, TRANSFORM_KEEP_MODULE + 1);
        bool is_pattern = kind == TRANSFORM_KEEP_MATCHING || kind == TRANSFORM_HIDE_MATCHING;
        char pattern[] = {'^', name[0], '$', 0};
        query_add_transform(query, kind, is_pattern ? pattern : name, module_of(name[0]));
    }
}

static bool is_merged(const Transform *transform, char letter, char caller) {
    switch (transform->kind) {
    case TRANSFORM_MERGE:
        return letter == transform->name[0];
    case TRANSFORM_HIDE_MATCHING:
        return letter == transform->name[1];
    case TRANSFORM_HIDE_KERNEL:
        return letter == 'f';
    case TRANSFORM_COLLAPSE_MODULE:
        return !strcmp(module_of(letter), transform->module) && !strcmp(module_of(caller), transform->module);
    default:
        return false;
    }
}

// The last call of a function on a path, unless going back to it would take another function off the path.
static const char *outer_call(const char *path, size_t length, char function) {
    const char *outer = memrchr(path, function, length);
    for (const char *later = outer; outer && later < path + length; later++)
        if (!memchr(path, *later, (size_t)(outer - path) + 1))
            return NULL;
    return outer;
}

// Returns false if the sample is left out.
static bool transform_path(const Transform *transform, char *path) {
    char result[DEEPEST + 3] = {0};
    size_t length = 0;
    const char *start = transform->kind == TRANSFORM_FOCUS ? strchr(path, transform->name[0]) : path;
    if (!start || (transform->kind == TRANSFORM_DROP && strchr(path, transform->name[0])) ||
        (transform->kind == TRANSFORM_KEEP_MATCHING && !strchr(path, transform->name[1])) ||
        (transform->kind == TRANSFORM_KEEP_MODULE && strcmp(module_of(path[strlen(path) - 1]), transform->module) != 0))
        return false;
    for (; *start; start++) {
        const char *outer = transform->kind == TRANSFORM_COLLAPSE_RECURSION ? outer_call(result, length, *start) : NULL;
        if (outer)
            length = (size_t)(outer - result) + 1;
        else if (!is_merged(transform, *start, length ? result[length - 1] : '0'))
            result[length++] = *start;
    }
    if (length == 0 || (result[length - 1] < 'a' && result[length - 1] != HIDDEN))
        result[length++] = HIDDEN;
    result[length] = '\0';
    memcpy(path, result, sizeof result);
    return true;
}

static bool is_chosen(const Filter *filter, const Plain *plain) {
    bool listed = filter->threads.count == 0;
    for (size_t i = 0; i < filter->threads.count; i++)
        listed = listed || filter->threads.items[i] == plain->thread;
    return listed && plain->time >= filter->from && plain->time < filter->to;
}

static void apply_query(World *world, const Query *query) {
    for (size_t i = 0; i < SAMPLES; i++) {
        Plain *plain = &world->kept[i];
        *plain = world->recorded[i];
        if (query->by == BY_NONE)
            memmove(plain->path, plain->path + 1, sizeof plain->path - 1);
        bool stays = query->filter.pid == NO_ID || query->filter.pid == plain->thread / 2;
        for (size_t step = 0; stays && step < query->transforms.count; step++)
            stays = transform_path(&query->transforms.items[step], plain->path);
        plain->weight = stays ? plain->weight : 0;
    }
}

typedef enum {
    IS,
    STARTS_WITH,
    ENDS_WITH,
    HOLDS,
    HOLDS_ANY,
    ENDS_IN_ANY
} Relation;

static void assert_weight(const World *world, double found, Relation relation, const char *part) {
    double sum = 0;
    for (const Plain *plain = world->kept; plain < world->kept + SAMPLES; plain++) {
        Str path = str_from(plain->path);
        const bool holds[] = {str_is(path, part),
                              str_starts(path, part),
                              str_ends(path, part),
                              str_contains(path, part),
                              strpbrk(plain->path, part) != NULL,
                              strchr(part, path.ptr[path.len - 1]) != NULL};
        sum += holds[relation] && is_chosen(&world->analysis->query.filter, plain) ? plain->weight : 0;
    }
    if (found != sum)
        fail_msg("relation %d to '%s': %g, not %g (random state %llu)", relation, part, found, sum,
                 (unsigned long long)world->random);
}

static char letter_of(const World *world, FunctionId function) {
    if (function == FUNCTION_ALL_HIDDEN)
        return HIDDEN;
    return symbols_name(analysis_symbols(world->analysis), function)[0];
}

// A branch's frames in the order of a stack.
static void spell_path(const World *world, const Outline *outline, BranchId id, char *path) {
    bool top_down = outline_direction(outline) == OUTLINE_TOP_DOWN;
    size_t length = outline_branch(outline, id).depth;
    for (Branch branch; (branch = outline_branch(outline, id)).depth; id = branch.parent)
        path[top_down ? branch.depth - 1 : length - branch.depth] = letter_of(world, branch.function);
    path[length] = '\0';
}

static void check_outline(const World *world, Direction direction) {
    Outline *outline = outline_new(world->analysis, direction);
    for (BranchId id = 0; id < outline_size(outline); id++) {
        char path[DEEPEST + 3];
        spell_path(world, outline, id, path);
        Branch branch = outline_branch(outline, id);
        assert_weight(world, branch.cost.main.total, direction == OUTLINE_TOP_DOWN ? STARTS_WITH : ENDS_WITH, path);
        assert_weight(world, branch.cost.main.self, IS, path);
        Children children = outline_children(outline, id);
        double sum = branch.cost.main.self, previous = branch.cost.main.total;
        for (BranchId child = children.first; child < children.first + children.count; child++) {
            double total = outline_branch(outline, child).cost.main.total;
            assert_true(total > 0 && total <= previous);
            sum += previous = total;
        }
        assert_true(sum == branch.cost.main.total && branch.has_children == (children.count > 0));
    }
    outline_free(outline);
}

static void check_neighbours(const World *world, FunctionId function) {
    char letter = letter_of(world, function);
    FlatRows callers = flat_callers(world->analysis, function), callees = flat_callees(world->analysis, function);
    for (size_t i = 0; i < callers.count; i++)
        assert_weight(world, callers.items[i].cost.main.total, HOLDS,
                      (char[]){letter_of(world, callers.items[i].function), letter, 0});
    for (size_t i = 0; i < callees.count; i++)
        assert_weight(world, callees.items[i].cost.main.total, HOLDS,
                      (char[]){letter, letter_of(world, callees.items[i].function), 0});
    vec_free(&callers);
    vec_free(&callees);
    Outline *outline = outline_callers(world->analysis, function);
    assert_weight(world, outline_branch(outline, 0).cost.main.total, HOLDS, (char[]){letter, 0});
    outline_free(outline);
}

static void check_flat(const World *world, Grouping grouping) {
    FlatRows rows = flat_rows(world->analysis, grouping);
    double sum = 0;
    for (size_t i = 0; i < rows.count; i++) {
        const FlatRow *row = &rows.items[i];
        char members[sizeof letters] = {letter_of(world, row->function)};
        for (size_t at = 0, count = 0; grouping == GROUP_MODULE && letters[at]; at++)
            if (str_is(row->name, modules[at]))
                members[count++] = letters[at];
        assert_weight(world, row->cost.main.total, HOLDS_ANY, members);
        assert_weight(world, row->cost.main.self, ENDS_IN_ANY, members);
        assert_true(i == 0 || row->cost.main.self <= row[-1].cost.main.self);
        check_neighbours(world, row->function);
        sum += row->cost.main.self;
    }
    assert_weight(world, sum, STARTS_WITH, "");
    vec_free(&rows);
}

static void check_search(const World *world, const char *text, const char *members) {
    Matches matches;
    Error error;
    assert_true(search_run(world->analysis, text, &matches, NULL, &error));
    assert_weight(world, matches.weight, HOLDS_ANY, members);
    const double *total = world->analysis->main.weights.total;
    for (size_t i = 1; i < matches.nodes.count; i++)
        assert_true(total[matches.nodes.items[i]] <= total[matches.nodes.items[i - 1]]);
    matches_free(&matches);
}

static void check_problems(const World *world) {
    Problems problems = problems_rank(world->analysis);
    assert_weight(world, problems.count ? problems.items[0].total : 0, HOLDS, (char[]){UNNAMED, 0});
    assert_weight(world, problems.count ? problems.items[0].self : 0, ENDS_WITH, (char[]){UNNAMED, 0});
    vec_free(&problems);
}

static void check_timeline(const World *world) {
    Timeline timeline;
    assert_true(timeline_build(&timeline, world->analysis, 0, UINT64_MAX, 1 + world->random % 7, NULL));
    double left[THREADS] = {0};
    for (const Plain *plain = world->kept; plain < world->kept + SAMPLES; plain++)
        left[plain->thread] += plain->weight;
    for (size_t i = 0; i < timeline.strips.count; i++)
        for (size_t bucket = 0; bucket < timeline.bucket_count; bucket++)
            left[timeline.strips.items[i].thread] -= timeline.strips.items[i].buckets[bucket];
    for (size_t thread = 0; thread < THREADS; thread++)
        assert_true(left[thread] == 0);
    timeline_free(&timeline);
}

static void check_hot_paths(const World *world) {
    Outline *outline = outline_new(world->analysis, OUTLINE_TOP_DOWN);
    HotPaths paths = hot_paths(outline, 0, 20);
    for (size_t i = 0; i < paths.count; i++) {
        Cost end = outline_branch(outline, paths.items[i].end).cost.main;
        Children children = outline_children(outline, paths.items[i].end);
        double heaviest = children.count ? outline_branch(outline, children.first).cost.main.total : 0;
        assert_true(paths.items[i].stop == HOT_STOP_SELF
                        ? end.self >= heaviest
                        : heaviest < MAX(end.total / 5, analysis_selected(world->analysis) / 100));
        for (size_t earlier = 0; earlier < i; earlier++)
            assert_int_not_equal(paths.items[earlier].end, paths.items[i].end);
    }
    vec_free(&paths);
    outline_free(outline);
}

// A branch is found again, if at all, at the same function; and always if its path is still there.
static void check_translation(const World *world, Analysis *previous) {
    Outline *from = outline_new(previous, OUTLINE_TOP_DOWN), *to = outline_new(world->analysis, OUTLINE_TOP_DOWN);
    for (BranchId id = 0; id < outline_size(from); id++) {
        outline_children(from, id);
        BranchId found = id;
        outline_translate(from, to, &found, 1);
        char path[DEEPEST + 3];
        spell_path(world, from, id, path);
        if (found == NO_ID)
            assert_weight(world, 0, STARTS_WITH, path);
        else
            assert_int_equal(outline_branch(to, found).function, outline_branch(from, id).function);
    }
    outline_free(from);
    outline_free(to);
}

static void check_views(const World *world) {
    check_outline(world, OUTLINE_TOP_DOWN);
    check_outline(world, OUTLINE_BOTTOM_UP);
    check_flat(world, GROUP_FUNCTION);
    check_flat(world, GROUP_MODULE);
    check_search(world, "^[bd]$", "bd");
    check_search(world, "module:^lib$", "cd");
    check_search(world, "is:unresolved", "g");
    check_problems(world);
    check_timeline(world);
    check_hot_paths(world);
}

TEST(every_view_agrees_with_a_plain_count) {
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        World world = {.random = seed << 32};
        Profile *profile = make_profile(&world);
        Query query = query_default();
        query_choose_event(&query, profile->recording);
        for (int i = 0; i < QUERIES; i++, change_query(&world, &query)) {
            Error error;
            Analysis *previous = world.analysis;
            world.analysis = analysis_run(profile, &query, previous, NULL, &error);
            assert_non_null(world.analysis);
            apply_query(&world, &query);
            check_views(&world);
            if (previous && seed % 8 == 0)
                check_translation(&world, previous);
            analysis_release(previous);
        }
        analysis_release(world.analysis);
        query_free(&query);
        profile_release(profile);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_view_agrees_with_a_plain_count)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
