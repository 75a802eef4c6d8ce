#include "loaders/formats/rustc/self_profile/self_profile.h"

#include "core/model/units.h"
#include "loaders/binaries/elf/demangle.h"
#include "loaders/formats/rustc/self_profile/item_table.h"
#include "loaders/formats/rustc/self_profile/measureme.h"
#include "loaders/formats/rustc/units/fields.h"
#include "loaders/formats/rustc/units/invocation.h"

#include <dirent.h>

#define EXTENSION ".mm_profdata"
#define PROFILER_ACTIVITY "self_profile_alloc_query_strings"
// A query gets a row of its own from this part of the unit's time on.
#define ROW_SHARE 2000

typedef enum {
    COUNTED_ACTIVITY,
    COUNTED_QUERY,
    COUNTED_HASHING,
    COUNTED_SIZE,
    COUNTED_LLVM,
    COUNTED_OTHER,
    COUNTED_KINDS
} CountedKind;

// What the events of one or more files add up to.
typedef struct {
    uint64_t events[COUNTED_KINDS];
    uint64_t self_time;
    size_t files, cut, nameless, without_arguments, backwards;
    int64_t origin; // When the earliest profiler began, since 1970.
} ProfileCounts;

// An event that is open on a thread, with what the events within it inherit.
typedef struct {
    int64_t start, end;
    uint32_t cost; // Takes its self time; NO_ID where that is its pass's own.
    uint32_t pass;
    StrId query; // The one that named the item. On LLVM's threads, the latest activity.
    SpellingId spelling;
    bool in_llvm, in_profiler;
} OpenEvent;

typedef VEC(OpenEvent) OpenEventVec;

typedef struct {
    RustBuild *build;
    const Measureme *file;
    ProfileCounts *counts;
    ItemTable *table;
    uint32_t main_thread;
    VEC(OpenEventVec) stacks;
    IdMap stack_of_thread, counted_kinds, pass_of_name, cost_of_key;
    PassVec passes;    // Latest first, with only their own time. The first stands for the whole unit.
    ItemCostVec costs; // `item` is a spelling, and `pass` a place in `passes`.
    int64_t profiler;
    int64_t spanned[2]; // How long LLVM_passes and LLVM_thinlto lasted.
    size_t nameless, arguments;
    StrBuf label, kind;
} ProfileWalk;

static const char *const LLVM_PASSES[] = {"LLVM_passes", "LLVM_thinlto"};

static CountedKind kind_of(ProfileWalk *walk, uint64_t id) {
    static const char *const NAMES[] = {"GenericActivity", "Query", "IncrementalResultHashing", "ArtifactSize",
                                        "LLVM Pass"};
    uint32_t kind = idmap_get(&walk->counted_kinds, id);
    if (kind == NO_ID) {
        Str name = measureme_string(walk->file, id, &walk->kind);
        for (kind = 0; kind < COUNTED_OTHER && !str_is(name, NAMES[kind]); kind++)
            continue;
        idmap_set(&walk->counted_kinds, id, kind);
    }
    return kind;
}

// A pass that runs several times is one row, under the parent that it had last.
static uint32_t enter_pass(ProfileWalk *walk, Str name, uint32_t parent, int64_t start, bool parallel) {
    uint32_t id = idmap_intern(&walk->pass_of_name, build_string(walk->build, name), (uint32_t)walk->passes.count);
    if (id == walk->passes.count) {
        vec_push(&walk->passes, build_pass(walk->build, name));
        vec_last(&walk->passes).parent = parent;
        vec_last(&walk->passes).parallel = parallel;
        vec_last(&walk->passes).start = start;
    }
    walk->passes.items[id].start = MIN(walk->passes.items[id].start, start);
    return id;
}

// The context of a thread's outermost event. Threads that are not the main one are LLVM's, or come from -Zthreads.
static OpenEvent thread_context(ProfileWalk *walk, const MeasuremeEvent *event, Str name) {
    OpenEvent context = {.cost = NO_ID, .spelling = NO_ID};
    if (event->thread == walk->main_thread)
        return context;
    context.in_llvm = str_starts(name, "LLVM_") || str_starts(name, "codegen_");
    bool is_lto = str_ends(name, "_lto") || str_is(name, LLVM_PASSES[1]);
    context.pass =
        enter_pass(walk, str_from(context.in_llvm ? LLVM_PASSES[is_lto] : "other_threads"), 0, event->start, true);
    return context;
}

// -Ztime-passes sums the codegen_module activities under another name. `analysis` is a query that holds passes.
static Str pass_name(ProfileWalk *walk, CountedKind kind, Str name) {
    if (str_is(name, "codegen_module"))
        return STR("codegen_to_LLVM_IR");
    if (str_is(name, "analysis"))
        return name;
    Pass pass = kind == COUNTED_ACTIVITY ? build_pass(walk->build, name) : (Pass){0};
    return pass.info && !pass.parallel && !pass_has(&pass, PASS_TOTAL) ? name : STR("");
}

static void find_item(ProfileWalk *walk, const MeasuremeEvent *event, CountedKind kind, Str name, Str arguments,
                      OpenEvent *open) {
    Str first = str_cut(&arguments, MEASUREME_ARGUMENT);
    KeyMeaning meaning = KEY_NAMES_ITEM;
    SpellingId spelling;
    if (kind == COUNTED_LLVM)
        spelling = item_table_add_instance(walk->table, first, false);
    else if (str_is(name, "expand_proc_macro"))
        spelling = item_table_add_expansion(walk->table, first, str_cut(&arguments, MEASUREME_ARGUMENT));
    else
        spelling = item_table_add_key(walk->table, first, &meaning);
    if (spelling == NO_ID || (meaning == KEY_MENTIONS_ITEM && open->spelling != NO_ID))
        return;
    if (kind == COUNTED_QUERY && meaning == KEY_NAMES_ITEM)
        item_table_observe(walk->table, spelling, name, event->thread, event->start);
    if (kind != COUNTED_LLVM)
        open->query = build_string(walk->build, name);
    open->spelling = spelling;
}

static uint32_t intern_cost(ItemCostVec *costs, IdMap *index, ItemCost cost) {
    uint64_t key = hash_mix(hash_u64(hash_pair(cost.pass, cost.item)), hash_pair(cost.query, cost.step));
    uint32_t id = idmap_intern(index, key, (uint32_t)costs->count);
    cost.time = 0;
    if (id == costs->count)
        vec_push(costs, cost);
    return id;
}

// Completes what the event inherited. Returns false for the span of a thread that only waits for LLVM's workers.
static bool describe_event(ProfileWalk *walk, const MeasuremeEvent *event, CountedKind kind, Str name, Str arguments,
                           OpenEvent *open) {
    for (size_t i = 0; i < COUNT_OF(LLVM_PASSES); i++) {
        if (open->in_llvm && str_is(name, LLVM_PASSES[i])) {
            walk->spanned[i] = MAX(walk->spanned[i], event->end - event->start);
            return false;
        }
    }
    open->in_profiler |= str_is(name, PROFILER_ACTIVITY) || str_is(name, LLVM_TRACE_PASS);
    Str pass = event->thread == walk->main_thread && !open->in_profiler ? pass_name(walk, kind, name) : STR("");
    if (pass.len) {
        open->pass = enter_pass(walk, pass, open->pass, event->start, false);
        open->cost = open->spelling = NO_ID;
        return true;
    }
    if (arguments.len && !open->in_profiler)
        find_item(walk, event, kind, name, arguments, open);
    StrId own = build_string(walk->build, name.len ? name : STR("unnamed"));
    if (kind == COUNTED_ACTIVITY && str_starts(name, "LLVM_"))
        open->query = own;
    ItemCost cost = {.pass = open->pass, .query = own, .item = open->spelling};
    if ((open->spelling != NO_ID || kind == COUNTED_LLVM) && open->query && open->query != own)
        cost = (ItemCost){.pass = open->pass, .query = open->query, .step = own, .item = open->spelling};
    open->cost = intern_cost(&walk->costs, &walk->cost_of_key, cost);
    return true;
}

static void charge(ProfileWalk *walk, const OpenEvent *open, int64_t time) {
    walk->counts->self_time += (uint64_t)time;
    int64_t *sum = &walk->profiler;
    if (!open->in_profiler)
        sum = open->cost == NO_ID ? &walk->passes.items[open->pass].duration : &walk->costs.items[open->cost].time;
    *sum = MAX(MIN(*sum + time, TIME_LIMIT), 0);
}

static OpenEventVec *stack_of(ProfileWalk *walk, uint32_t thread) {
    uint32_t id = idmap_intern(&walk->stack_of_thread, thread, (uint32_t)walk->stacks.count);
    if (id == walk->stacks.count)
        vec_push(&walk->stacks, (OpenEventVec){0});
    return &walk->stacks.items[id];
}

// Events are visited from the last to end, so each comes after those that hold it.
static void visit(ProfileWalk *walk, const MeasuremeEvent *event, CountedKind kind) {
    OpenEventVec *stack = stack_of(walk, event->thread);
    while (stack->count && (vec_last(stack).start > event->start || vec_last(stack).end < event->end))
        stack->count--;
    Str arguments = measureme_string(walk->file, event->label, &walk->label);
    Str name = str_cut(&arguments, MEASUREME_ARGUMENT);
    if (!name.len)
        walk->nameless++;
    if (arguments.len && kind == COUNTED_QUERY)
        walk->arguments++;
    OpenEvent open = stack->count ? vec_last(stack) : thread_context(walk, event, name);
    open.start = event->start;
    open.end = event->end;
    if (!describe_event(walk, event, kind, name, arguments, &open)) {
        walk->counts->self_time += (uint64_t)(event->end - event->start);
        return;
    }
    if (stack->count)
        charge(walk, &vec_last(stack), event->start - event->end);
    charge(walk, &open, event->end - event->start);
    vec_push(stack, open);
}

static bool walk_events(ProfileWalk *walk, Progress *progress) {
    size_t count = walk->file->event_count;
    progress_begin(progress, "Reading the self-profile", count);
    vec_push(&walk->passes, (Pass){0});
    // Nothing runs beside the first thing that the compiler does.
    walk->main_thread = measureme_event(walk->file, 0).thread;
    for (size_t i = count; i-- > 0;) {
        if (i % 4096 == 0 && !progress_set(progress, count - i))
            return false;
        MeasuremeEvent event = measureme_event(walk->file, i);
        CountedKind kind = kind_of(walk, event.kind);
        walk->counts->events[kind]++;
        if (event.is_interval && event.start <= event.end)
            visit(walk, &event, kind);
        else if (event.is_interval)
            walk->counts->backwards++;
    }
    return true;
}

// The trace has a million events for a large crate, so only those that are wanted are parsed. Each is an object such as
// {"pid":7,"tid":8,"ts":9,"ph":"X","dur":35,"name":"OptFunction","args":{"detail":"_RNvCs1_3app4main"}}.
static json_t *next_generated_function(Str *trace) {
    size_t at = str_find(*trace, "\"name\":\"OptFunction\"");
    if (at == STR_NOT_FOUND)
        return NULL;
    Str object = str_skip(*trace, str_find_last_char(str_slice(*trace, 0, at), '{'));
    *trace = str_skip(*trace, at + 1);
    return json_loadb(object.ptr, object.len, JSON_DISABLE_EOF_CHECK, NULL);
}

// Moves the time for which LLVM generated each function's code from its module to its item.
static void share_code_generation(ProfileWalk *walk, const Input *input) {
    StrId query = build_string(walk->build, STR("LLVM_module_codegen_emit_obj"));
    uint32_t whole = NO_ID;
    for (uint32_t i = 0; i < walk->costs.count; i++)
        if (walk->costs.items[i].query == query &&
            (whole == NO_ID || walk->costs.items[i].time > walk->costs.items[whole].time))
            whole = i;
    Str trace = {(const char *)input->bytes, input->size};
    for (json_t *event; whole != NO_ID && (event = next_generated_function(&trace)); json_decref(event)) {
        strbuf_truncate(&walk->label, 0);
        demangle(&walk->label, field_text(json_object_get(event, "args"), "detail"));
        ItemCost cost = walk->costs.items[whole];
        cost.item =
            item_table_add_instance(walk->table, strbuf_str(&walk->label), walk->counts->events[COUNTED_LLVM] > 0);
        double time = MIN(1000 * json_number_value(json_object_get(event, "dur")), (double)cost.time);
        if (cost.item != NO_ID && time > 0) {
            uint32_t id = intern_cost(&walk->costs, &walk->cost_of_key, cost);
            walk->costs.items[id].time += (int64_t)time;
            walk->costs.items[whole].time -= (int64_t)time;
        }
    }
}

// Merges the costs that have become equal, and drops those of no time.
static void merge_costs(ItemCostVec *costs) {
    ItemCostVec merged = {0};
    IdMap index = {0};
    for (const ItemCost *cost = costs->items; cost < vec_end(costs); cost++) {
        if (cost->time > 0) {
            uint32_t id = intern_cost(&merged, &index, *cost);
            ItemCost *sum = vec_at(&merged, id);
            sum->time = MIN(sum->time + cost->time, TIME_LIMIT);
        }
    }
    idmap_free(&index);
    vec_free(costs);
    *costs = merged;
}

// A crate has hundreds of thousands of pairs of item and query. Small ones lose their query, but never their item. A
// step must also be a good part of its item, or an item's time in LLVM would be scattered over a hundred of them.
static void condense_costs(UnitItems *items) {
    int64_t *totals = memory_zeroed(items->items.count + 1, sizeof *totals), all = 0;
    merge_costs(&items->costs);
    for (const ItemCost *cost = items->costs.items; cost < vec_end(&items->costs); cost++) {
        int64_t *total = &totals[MIN(cost->item, items->items.count)];
        *total = time_add(*total, cost->time);
        all = time_add(all, cost->time);
    }
    for (ItemCost *cost = items->costs.items; cost < vec_end(&items->costs); cost++)
        if (cost->time < all / ROW_SHARE || (cost->item != NO_ID && cost->time < totals[cost->item] / 5))
            cost->step = 0;
    merge_costs(&items->costs);
    for (ItemCost *cost = items->costs.items; cost < vec_end(&items->costs); cost++)
        if (cost->time < all / ROW_SHARE)
            cost->query = 0;
    merge_costs(&items->costs);
    free(totals);
}

// A pass lasts as long as what it holds. LLVM's also last while no worker is at work.
static void finish_unit(ProfileWalk *walk, CompileUnit *unit) {
    Pass *passes = walk->passes.items;
    uint32_t count = (uint32_t)walk->passes.count, *places = item_table_resolve(walk->table, &unit->items.items);
    for (ItemCost *cost = walk->costs.items; cost < vec_end(&walk->costs); cost++) {
        passes[cost->pass].duration = time_add(passes[cost->pass].duration, cost->time);
        cost->pass = passes[cost->pass].name;
        cost->item = cost->item == NO_ID ? NO_ID : places[cost->item];
    }
    free(places);
    for (uint32_t i = count; i-- > 1;) {
        Pass pass = passes[i];
        if (!pass.parallel)
            passes[pass.parent].duration = time_add(passes[pass.parent].duration, pass.duration);
        for (size_t j = 0; j < COUNT_OF(LLVM_PASSES); j++)
            if (strcmp(build_text(walk->build, pass.name), LLVM_PASSES[j]) == 0)
                pass.duration = MAX(pass.duration, walk->spanned[j]);
        pass.parent = pass.parent ? count - 1 - pass.parent : NO_ID;
        vec_push(&unit->passes, pass);
    }
    unit->total = passes[0].duration;
    unit->items.costs = walk->costs;
    unit->items.profiler = walk->profiler;
    condense_costs(&unit->items);
}

// The file's own description of the compiler: when it began, since 1970, and its command. Without one, the file is
// called CRATE-PID.mm_profdata.
static bool read_metadata(RustBuild *build, const Measureme *file, const Input *input, CompileUnit *unit,
                          Error *error) {
    StrBuf text = {0};
    measureme_string(file, MEASUREME_METADATA, &text);
    json_t *metadata = json_loadb(strbuf_text(&text), text.len, 0, NULL);
    Invocation invocation = {0};
    for (Str words = field_text(metadata, "cmd"); words.len;)
        invocation_add_word(&invocation, str_cut(&words, ' '));
    Str stem = str_basename(str_from(input->name));
    stem = str_slice(stem, 0, str_find(stem, EXTENSION));
    Str crate = invocation.crate_name.len ? invocation.crate_name : str_slice(stem, 0, str_find_last_char(stem, '-'));
    // Without --crate-name the profiler starts before the name is known, which is then that of the source file.
    if (!invocation.crate_name.len && invocation.source.len && str_is(crate, "unknown-crate")) {
        crate = str_basename(invocation.source);
        str_eat_suffix(&crate, ".rs");
    }
    unit->name.package = unit->name.target = build_string(build, crate);
    unit->name.kind = invocation.by_cargo || invocation.crate_type.len ? invocation_kind(&invocation) : KIND_UNKNOWN;
    unit->member = invocation_is_local(&invocation);
    json_int_t began = json_integer_value(json_object_get(metadata, "start_time"));
    unit->start = began > 0 ? began : TIME_UNKNOWN;
    Str counter = field_text(json_object_get(metadata, "counter"), "name");
    bool timed = !counter.len || str_is(counter, "wall-time") ||
                 error_set(error, "record without -Zself-profile-counter", "the self-profile counts %.*s, and not time",
                           STR_ARG(counter));
    json_decref(metadata);
    strbuf_free(&text);
    return timed;
}

static bool walk_file(ProfileWalk *walk, CompileUnit *unit, CompilerFiles files, Progress *progress) {
    walk->table = item_table_new(walk->build, strpool_str(&walk->build->strings, unit->name.target), files.root_file);
    bool walked = walk_events(walk, progress);
    if (files.llvm_trace)
        share_code_generation(walk, files.llvm_trace);
    finish_unit(walk, unit);
    unit->finished = walk->profiler && !walk->file->cut;
    unit->items.recorded = true;
    walk->counts->files++;
    walk->counts->cut += walk->file->cut;
    if (walk->nameless > walk->file->event_count / 10)
        walk->counts->nameless++;
    if (!walk->arguments && walk->nameless <= walk->file->event_count / 10)
        walk->counts->without_arguments++;
    for (size_t i = 0; i < walk->stacks.count; i++)
        vec_free(&walk->stacks.items[i]);
    vec_free(&walk->stacks);
    vec_free(&walk->passes);
    IdMap *maps[] = {&walk->stack_of_thread, &walk->counted_kinds, &walk->pass_of_name, &walk->cost_of_key};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        idmap_free(maps[i]);
    strbuf_free(&walk->label);
    strbuf_free(&walk->kind);
    return walked;
}

static bool load_file(RustBuild *build, const Input *input, CompilerFiles files, ProfileCounts *counts,
                      Progress *progress, Error *error) {
    Measureme file;
    CompileUnit unit = {.exact = true};
    ProfileWalk walk = {.build = build, .file = &file, .counts = counts};
    bool loaded = measureme_open(&file, input, error) &&
                  (file.event_count || error_set(error, "let the compiler finish, and check that its disk has room",
                                                 "the self-profile has no events")) &&
                  read_metadata(build, &file, input, &unit, error) &&
                  (walk_file(&walk, &unit, files, progress) || error_set_cancelled(error));
    measureme_close(&file);
    if (loaded)
        *build_add_unit(build) = unit;
    else
        unit_free(&unit);
    if (loaded && unit.start != TIME_UNKNOWN)
        counts->origin = MIN(counts->origin, unit.start);
    return loaded;
}

static int is_profile_entry(const struct dirent *entry) {
    return str_contains(str_from(entry->d_name), EXTENSION) && entry->d_type != DT_DIR && entry->d_type != DT_FIFO;
}

bool self_profile_recognise(const Input *input) {
    if (!input->is_directory)
        return str_starts(input_head(input), MEASUREME_MAGIC);
    DIR *folder = opendir(input->path);
    const struct dirent *entry = NULL;
    while (folder && (entry = readdir(folder)) && !is_profile_entry(entry))
        continue;
    bool found = entry;
    if (folder)
        closedir(folder);
    return found;
}

static bool load_folder(RustBuild *build, const char *folder, CompilerFiles files, ProfileCounts *counts,
                        Progress *progress, Error *error) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_profile_entry, alphasort);
    error_set(error, "record some with `perfwalk cargo --items build`", "the folder has no " EXTENSION " file");
    for (int i = 0; i < count; i++) {
        char *path = memory_printf("%s/%s", folder, entries[i]->d_name);
        Input *input = progress_cancelled(progress) ? NULL : input_open(path, progress, error);
        if (!input || !load_file(build, input, files, counts, progress, error) || !input_intact(input, error))
            build_note(build, "Skipped %s: %s.", path, error->what);
        input_close(input);
        free(path);
        free(entries[i]);
    }
    free(entries);
    return progress_cancelled(progress) ? error_set_cancelled(error) : counts->files > 0;
}

static void describe_counts(RustBuild *build, const ProfileCounts *counts) {
    const uint64_t *events = counts->events;
    build_fact(build, "Events", "%s activities, %s queries, %s hashings, %s sizes, %s LLVM passes, %s others",
               units_count(events[COUNTED_ACTIVITY]).text, units_count(events[COUNTED_QUERY]).text,
               units_count(events[COUNTED_HASHING]).text, units_count(events[COUNTED_SIZE]).text,
               units_count(events[COUNTED_LLVM]).text, units_count(events[COUNTED_OTHER]).text);
    build_fact(build, "Self times", "%s ns over all threads, waiting included", units_count(counts->self_time).text);
    const struct {
        size_t files;
        const char *what;
    } problems[] = {{counts->cut, "is cut short or damaged; this is what could be read"},
                    {counts->nameless, "lacks the names of its queries, as after a compile error or a killed compiler"},
                    {counts->without_arguments,
                     "names no items; record with -Zself-profile-events=default,args,llvm, or with "
                     "`perfwalk cargo --items build`"}};
    for (size_t i = 0; i < COUNT_OF(problems); i++)
        if (problems[i].files && counts->files > 1)
            build_note(build, "In %zu of %zu cases, the self-profile %s.", problems[i].files, counts->files,
                       problems[i].what);
        else if (problems[i].files)
            build_note(build, "The self-profile %s.", problems[i].what);
    if (counts->backwards)
        build_note(build, "Events that end before they start, and were skipped: %zu.", counts->backwards);
}

// Counts times from the start of the first compiler.
static void start_clock(RustBuild *build, int64_t origin) {
    for (CompileUnit *unit = build->units.items; unit < vec_end(&build->units); unit++) {
        bool placed = unit->start != TIME_UNKNOWN && unit->start - origin < TIME_LIMIT;
        unit->start = placed ? unit->start - origin : TIME_UNKNOWN;
        for (size_t i = 0; i < unit->passes.count; i++)
            unit->passes.items[i].start += MAX(unit->start, 0);
    }
}

bool self_profile_load(RustBuild *build, const Input *input, CompilerFiles files, Progress *progress, Error *error) {
    ProfileCounts counts = {.origin = INT64_MAX};
    if (input->is_directory ? !load_folder(build, input->path, files, &counts, progress, error)
                            : !load_file(build, input, files, &counts, progress, error))
        return false;
    start_clock(build, counts.origin);
    describe_counts(build, &counts);
    return true;
}
