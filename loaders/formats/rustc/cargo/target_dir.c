#include "loaders/formats/rustc/cargo/target_dir.h"
#include "core/base/match.h"
#include "core/base/process.h"
#include "core/model/units.h"
#include "loaders/formats/rustc/units/fields.h"
#include "loaders/formats/rustc/units/time_line.h"
#include "loaders/input/input.h"
#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <jansson.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

// The deepest is TOOL/TRIPLE/PROFILE/build/PACKAGE/HASH/fingerprint.
#define DEPTH_LIMIT 7

typedef struct {
    TargetDir *target;
    RustBuild *build;
    Progress *progress;
    size_t root_length;
    size_t unreadable, damaged;
} Scan;

// The files of one unit.
typedef struct {
    const char *path;
    Str profile; // The profile's folder, as a whole path.
    Str package, hash;
    bool newer_layout;
} Fingerprint;

static bool holds(const char *folder, const char *name) {
    char *path = memory_printf("%s/%s", folder, name);
    struct stat status;
    bool found = stat(path, &status) == 0;
    free(path);
    return found;
}

bool target_dir_recognise(const char *path) {
    static const char *const SIGNS[] = {".rustc_info.json",  ".fingerprint",       ".cargo-lock",
                                        "Cargo.toml",        "debug/.fingerprint", "release/.fingerprint",
                                        "debug/.cargo-lock", "release/.cargo-lock"};
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (holds(path, SIGNS[i]))
            return true;
    return false;
}

static int64_t modified_at(const char *folder, const char *name) {
    char *path = memory_printf("%s/%s", folder, name);
    struct stat status;
    bool known =
        stat(path, &status) == 0 && status.st_mtim.tv_sec > 0 && status.st_mtim.tv_sec < INT64_MAX / SECOND / 2;
    free(path);
    return known ? status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec : 0;
}

// Releases `path`. Returns NULL for a file that cannot be read.
static Input *open_file(char *path) {
    Error error = {0};
    Input *input = input_open_regular(path, &error);
    free(path);
    return input;
}

static Str text_of(const Input *input) {
    return input ? (Str){(const char *)input->bytes, input->size} : (Str){0};
}

static void read_passes(Scan *scan, Str text, CompileUnit *unit) {
    while (text.len) {
        Str line = str_cut(&text, '\n');
        TimeLine parsed;
        // Diagnostics are JSON objects, and may quote anything.
        if (str_starts(line, "{")) {
            unit->failed |= str_contains(line, "\"level\":\"error\"");
            continue;
        }
        TimeLineResult result = time_line_parse(line, &parsed);
        if (result == TIME_LINE_READ)
            vec_push(&unit->passes, time_line_pass(&parsed, scan->build));
        if (result == TIME_LINE_DAMAGED)
            scan->damaged++;
    }
}

static void name_target(RustBuild *build, Str file, CompileUnit *unit) {
    static const struct {
        const char *prefix;
        UnitKind kind;
    } PREFIXES[] = {{"build-script-", KIND_BUILD_SCRIPT},
                    {"test-integration-test-", KIND_TEST},
                    {"test-bench-", KIND_BENCH},
                    {"test-example-", KIND_EXAMPLE},
                    {"test-lib-", KIND_TEST},
                    {"test-bin-", KIND_TEST},
                    {"integration-test-", KIND_TEST},
                    {"bench-", KIND_BENCH},
                    {"example-", KIND_EXAMPLE},
                    {"lib-", KIND_LIB},
                    {"bin-", KIND_BIN}};
    unit->name.tests_bin = str_starts(file, "test-bin-");
    for (size_t i = 0; i < COUNT_OF(PREFIXES) && unit->name.kind == KIND_UNKNOWN; i++)
        if (str_eat(&file, PREFIXES[i].prefix))
            unit->name.kind = PREFIXES[i].kind;
    unit->name.target = build_string(build, file);
}

// Three numbers with points between them, and perhaps more.
static bool is_version(Str word) {
    uint64_t number;
    Str major = str_cut(&word, '.'), minor = str_cut(&word, '.');
    return str_to_u64(major, 10, &number) && str_to_u64(minor, 10, &number) && word.len;
}

// The path of one of the unit's own files: PREFIX, its crate's name and hash, and SUFFIX. Released with free().
static char *output_path(const RustBuild *build, const Fingerprint *place, const UnitName *name, const char *prefix,
                         const char *suffix) {
    StrBuf path = {0};
    strbuf_add(&path, place->profile);
    if (place->newer_layout)
        strbuf_printf(&path, "/build/%.*s/%.*s/out/", STR_ARG(place->package), STR_ARG(place->hash));
    else if (name->kind == KIND_BUILD_SCRIPT)
        strbuf_printf(&path, "/build/%.*s-%.*s/", STR_ARG(place->package), STR_ARG(place->hash));
    else
        strbuf_add_text(&path, "/deps/");
    strbuf_add_text(&path, prefix);
    for (const char *at = build_text(build, name->target); *at; at++)
        strbuf_add_char(&path, (char)(*at == '-' ? '_' : *at));
    strbuf_printf(&path, "-%.*s%s", STR_ARG(place->hash), suffix);
    // The newer layout has a folder for each unit, and leaves the hash out of the names of programs.
    if (place->newer_layout && access(strbuf_text(&path), F_OK) != 0) {
        strbuf_truncate(&path, path.len - strlen(suffix) - place->hash.len - 1);
        strbuf_add_text(&path, suffix);
    }
    return strbuf_take(&path);
}

// A procedural macro is a shared library that exports its declarations.
static bool is_proc_macro(const RustBuild *build, const Fingerprint *place, const CompileUnit *unit) {
    Input *library = open_file(output_path(build, place, &unit->name, "lib", ".so"));
    bool found = str_contains(text_of(library), "__rustc_proc_macro_decls_");
    input_close(library);
    return found;
}

// The unit's list of sources has the version in its paths, if the package came from a registry.
static StrId find_version(RustBuild *build, const Fingerprint *place, const UnitName *name) {
    const char *package = build_text(build, name->package);
    Input *sources = open_file(output_path(build, place, name, "", ".d"));
    char *folder = memory_printf("/%s-", package);
    Str rest = text_of(sources), version = {0};
    for (size_t at; !version.len && (at = str_find(rest, folder)) != STR_NOT_FOUND;) {
        rest = str_skip(rest, at + strlen(folder));
        Str word = str_slice(rest, 0, 64);
        word = str_cut(&word, '/');
        if (is_version(word))
            version = word;
    }
    StrId id = build_string(build, version);
    free(folder);
    input_close(sources);
    return id;
}

static void read_settings(RustBuild *build, char *path, StoredUnit *stored) {
    Input *input = open_file(path);
    Str text = text_of(input);
    json_t *settings = text.len ? json_loadb(text.ptr, text.len, JSON_DECODE_INT_AS_REAL, NULL) : NULL;
    const json_t *flags = json_object_get(settings, "rustflags");
    StrBuf joined = {0};
    for (size_t i = 0; i < json_array_size(flags); i++)
        strbuf_printf(&joined, "%s%.*s", i ? " " : "", STR_ARG(str_from(json_string_value(json_array_get(flags, i)))));
    double compiler = json_number_value(json_object_get(settings, "rustc"));
    stored->flags = build_string(build, strbuf_str(&joined));
    stored->compiler = settings ? hash_bytes(&compiler, sizeof compiler) | 1 : 0;
    strbuf_free(&joined);
    json_decref(settings);
    input_close(input);
}

static void read_unit(Scan *scan, const Fingerprint *place, const char *file) {
    RustBuild *build = scan->build;
    StoredUnit stored = {
        .unit = {.name.package = build_string(build, place->package), .start = TIME_UNKNOWN, .exact = true}};
    Str target = str_from(file);
    bool is_run = str_starts(target, "run-build-script-") && str_ends(target, ".json");
    if (!is_run && !str_eat(&target, "output-"))
        return;
    if (!is_run) {
        Input *output = open_file(memory_printf("%s/%s", place->path, file));
        if (!output)
            scan->unreadable++;
        read_passes(scan, text_of(output), &stored.unit);
        input_close(output);
        if (!stored.unit.passes.count)
            return;
        name_target(build, target, &stored.unit);
        if (stored.unit.name.kind == KIND_LIB && is_proc_macro(build, place, &stored.unit))
            stored.unit.name.kind = KIND_PROC_MACRO;
        stored.unit.name.version = find_version(build, place, &stored.unit.name);
        read_settings(build, memory_printf("%s/%.*s.json", place->path, STR_ARG(target)), &stored);
    }
    stored.ended = modified_at(place->path, file);
    stored.began = modified_at(place->path, "invoked.timestamp");
    if (is_run) {
        char *folder = memory_printf(place->newer_layout ? "%.*s/build/%.*s/%.*s/run" : "%.*s/build/%.*s-%.*s",
                                     STR_ARG(place->profile), STR_ARG(place->package), STR_ARG(place->hash));
        stored.began = modified_at(folder, "invoked.timestamp");
        free(folder);
    }
    stored.began = stored.began ? stored.began : stored.ended;
    stored.folder = build_string(build, str_skip(place->profile, scan->root_length + 1));
    vec_push(&scan->target->units, stored);
}

static Str take_last(Str *path, char separator) {
    size_t at = str_find_last_char(*path, separator);
    Str last = at == STR_NOT_FOUND ? *path : str_skip(*path, at + 1);
    *path = str_slice(*path, 0, at == STR_NOT_FOUND ? 0 : at);
    return last;
}

// PROFILE/.fingerprint/PACKAGE-HASH, or in the newer layout PROFILE/build/PACKAGE/HASH/fingerprint.
static bool parse_fingerprint(const char *path, Fingerprint *place) {
    *place = (Fingerprint){.path = path, .profile = str_from(path)};
    Str name = take_last(&place->profile, '/'), parent = take_last(&place->profile, '/');
    if (str_is(parent, ".fingerprint")) {
        place->hash = take_last(&name, '-');
        place->package = name;
        return name.len;
    }
    place->newer_layout = true;
    place->hash = parent;
    place->package = take_last(&place->profile, '/');
    return str_is(name, "fingerprint") && str_is(take_last(&place->profile, '/'), "build");
}

// These hold many files and no fingerprint, unless they are a package's folder in the newer layout.
static bool is_worth_entering(const char *path, const char *name) {
    if (match_any(str_from(name), MATCH_WHOLE, WORDS("deps", "incremental", "examples", "doc", "out")))
        return str_ends(str_from(path), "/build");
    return strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static int compare_entries(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

// Links are not followed. Returns false if the folder cannot be listed.
static bool scan_folder(Scan *scan, const char *path, unsigned depth) {
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, compare_entries);
    if (count < 0)
        return false;
    Fingerprint place;
    bool is_fingerprint = parse_fingerprint(path, &place);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *inner = memory_printf("%s/%s", path, name);
        struct stat status;
        bool going = progress_set(scan->progress, scan->target->units.count);
        if (going && is_fingerprint)
            read_unit(scan, &place, name);
        else if (going && depth < DEPTH_LIMIT && is_worth_entering(path, name) && lstat(inner, &status) == 0 &&
                 S_ISDIR(status.st_mode))
            if (!scan_folder(scan, inner, depth + 1))
                scan->unreadable++;
        free(inner);
        free(entries[i]);
    }
    free(entries);
    return true;
}

static bool times_hold(const TargetDir *target) {
    size_t finished = 0, agreeing = 0;
    for (size_t i = 0; i < target->units.count; i++) {
        const StoredUnit *stored = &target->units.items[i];
        const Pass *total = unit_find_pass(&stored->unit, "total");
        int64_t span = stored->ended - stored->began;
        if (total != NULL)
            finished++;
        if (total && span >= total->duration * 3 / 4 && span <= total->duration * 2 + 5 * SECOND)
            agreeing++;
    }
    return finished && 10 * agreeing >= 9 * finished;
}

// Runs the program in the folder, and returns the first line of what it prints, or NULL. Released with free().
static char *first_line_of(const char *const *arguments, const char *folder, Progress *progress) {
    ProcessPlan plan = {.arguments = arguments, .directory = folder, .input = PROCESS_NULL, .errors = PROCESS_NULL};
    plan.environment = (const char *[]){"RUSTUP_AUTO_INSTALL=0", NULL};
    StrBuf output = {0};
    bool answered = process_run(&plan, &output, NULL, progress) == 0;
    Str text = strbuf_str(&output);
    char *line = answered ? str_copy(str_cut(&text, '\n')) : NULL;
    strbuf_free(&output);
    return line;
}

// Where cargo's configuration, `build.build-dir` above all, puts the project's intermediate files; or NULL. Cargo is
// looked up outside the project, so that a toolchain file in it chooses no program to run.
static char *ask_for_build_dir(const char *project, Progress *progress) {
    char *cargo = first_line_of((const char *[]){"rustup", "which", "cargo", NULL}, "/", progress);
    const char *question[] = {cargo ? cargo : "cargo", "metadata", "--no-deps", "--offline",
                              "--format-version=1",    NULL};
    char *answer = first_line_of(question, project, progress);
    json_t *metadata = answer ? json_loads(answer, 0, NULL) : NULL;
    Str folder = field_text(metadata, "build_directory");
    folder = folder.len ? folder : field_text(metadata, "target_directory");
    char *path = folder.len ? str_copy(folder) : NULL;
    json_decref(metadata);
    free(answer);
    free(cargo);
    return path;
}

static bool holds_fingerprints(const char *root) {
    char *pattern = memory_printf("%s/{.,*,*/*}/{.fingerprint/*,build/*/*/fingerprint}", root);
    glob_t found;
    bool any = glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    free(pattern);
    return any;
}

// A target directory holds no fingerprint if its project, the folder above, has a separate build directory.
static char *find_root(const char *path, Progress *progress) {
    bool is_project = holds(path, "Cargo.toml");
    char *root = memory_printf(is_project ? "%s/target" : "%s", path), *elsewhere = NULL;
    char *project = memory_printf("%s/..", root);
    if (is_project || (holds(project, "Cargo.toml") && !holds_fingerprints(root)))
        elsewhere = ask_for_build_dir(is_project ? path : project, progress);
    free(project);
    if (!elsewhere || access(elsewhere, F_OK) != 0) {
        free(elsewhere);
        return root;
    }
    free(root);
    return elsewhere;
}

bool target_dir_read(TargetDir *target, RustBuild *build, const char *path, Progress *progress, Error *error) {
    char *root = find_root(path, progress);
    Scan scan = {.target = target, .build = build, .progress = progress, .root_length = strlen(root)};
    progress_begin(progress, "Reading the target directory", 0);
    bool listed = scan_folder(&scan, root, 0);
    if (!listed) {
        error_set(error, "name the target directory of a cargo build", "cannot list the directory: %s",
                  strerror(errno));
        error_in_file(error, root);
    }
    free(root);
    target->times_hold = times_hold(target);
    if (scan.unreadable)
        build_note(build, "Could not read %zu of the files and folders in %s.", scan.unreadable, path);
    if (scan.damaged)
        build_note(build, "Skipped %zu damaged time line%s in %s.", scan.damaged, scan.damaged == 1 ? "" : "s", path);
    return listed && (!progress_cancelled(progress) || error_set_cancelled(error));
}

CompileUnit *target_dir_take(const TargetDir *target, StoredUnit *stored, int64_t origin, RustBuild *build) {
    CompileUnit *unit = build_add_unit(build);
    *unit = stored->unit;
    stored->unit = (CompileUnit){0};
    if (target->times_hold && stored->began >= origin && stored->began - origin <= TIME_LIMIT)
        unit->start = stored->began - origin;
    return unit;
}

void target_dir_free(TargetDir *target) {
    for (size_t i = 0; i < target->units.count; i++)
        unit_free(&target->units.items[i].unit);
    vec_free(&target->units);
}

// Cargo starts a unit as soon as one has ended, so it is never idle for long within a run.
#define PAUSE (3 * SECOND)
// A shorter pause parts two runs only if the second compiles the same targets again, as `check` and `build` do.
#define SHORT_PAUSE (40 * MILLISECOND)
// Older runs than this many are shown as one.
#define RUN_LIMIT 100u

// The units [from, to) of the sorted directory.
typedef struct {
    size_t from, to;
    int64_t began, ended;
} Run;

typedef VEC(Run) RunVec;

static int compare_by_time(const void *left, const void *right) {
    const StoredUnit *a = left, *b = right;
    if (a->folder != b->folder)
        return COMPARE(a->folder, b->folder);
    if (a->began != b->began)
        return COMPARE(a->began, b->began);
    const UnitName *x = &a->unit.name, *y = &b->unit.name;
    return x->package != y->package ? COMPARE(x->package, y->package) : COMPARE(x->kind, y->kind);
}

static int compare_settings(const StoredUnit *a, const StoredUnit *b) {
    if (a->folder != b->folder)
        return COMPARE(a->folder, b->folder);
    return a->flags != b->flags ? COMPARE(a->flags, b->flags) : COMPARE(a->compiler, b->compiler);
}

static int compare_by_settings(const void *left, const void *right) {
    int order = compare_settings(left, right);
    return order ? order : compare_by_time(left, right);
}

static int compare_newest_first(const void *left, const void *right) {
    const Run *a = left, *b = right;
    return a->ended != b->ended ? COMPARE(b->ended, a->ended) : COMPARE(a->from, b->from);
}

static void borrow_settings(StoredUnit *stored, const StoredUnit *neighbour) {
    if (!stored->compiler && stored->folder == neighbour->folder) {
        stored->compiler = neighbour->compiler;
        stored->flags = neighbour->flags;
    }
}

// A unit that failed has no settings on record. It is taken to have those of its neighbour in time.
static void sort_units(TargetDir *target) {
    StoredUnit *units = target->units.items;
    vec_sort(&target->units, compare_by_time);
    for (size_t i = 1; i < target->units.count; i++)
        borrow_settings(&units[i], &units[i - 1]);
    for (size_t i = target->units.count; i-- > 1;)
        borrow_settings(&units[i - 1], &units[i]);
    vec_sort(&target->units, compare_by_settings);
}

// The units from `from` on that have the same settings and no pause between them.
static Run busy_stretch(const TargetDir *target, size_t from) {
    const StoredUnit *units = target->units.items;
    Run run = {from, from + 1, units[from].began, units[from].ended};
    for (; run.to < target->units.count && compare_settings(&units[from], &units[run.to]) == 0; run.to++) {
        if (target->times_hold && units[run.to].began > run.ended + SHORT_PAUSE)
            break;
        run.ended = MAX(run.ended, units[run.to].ended);
    }
    return run;
}

static uint64_t identity_of(const StoredUnit *stored) {
    const UnitName *name = &stored->unit.name;
    return hash_mix(hash_pair(name->package, name->version), hash_pair(name->target, name->kind));
}

// `runs_of` has the latest run that compiled each target.
static bool continues_run(const TargetDir *target, const RunVec *runs, const IdMap *runs_of, Run stretch) {
    const StoredUnit *units = target->units.items;
    if (!runs->count || compare_settings(&units[vec_last(runs).from], &units[stretch.from]) != 0)
        return false;
    size_t repeated = 0;
    for (size_t i = stretch.from; i < stretch.to; i++)
        if (units[i].unit.passes.count && idmap_get(runs_of, identity_of(&units[i])) == runs->count - 1)
            repeated++;
    return stretch.began <= vec_last(runs).ended + PAUSE && 2 * repeated <= stretch.to - stretch.from;
}

static RunVec find_runs(const TargetDir *target) {
    RunVec runs = {0};
    IdMap runs_of = {0};
    for (size_t from = 0; from < target->units.count; from = vec_last(&runs).to) {
        Run stretch = busy_stretch(target, from);
        if (continues_run(target, &runs, &runs_of, stretch))
            vec_last(&runs) = (Run){vec_last(&runs).from, stretch.to, vec_last(&runs).began, stretch.ended};
        else
            vec_push(&runs, stretch);
        for (size_t i = stretch.from; i < stretch.to; i++)
            idmap_set(&runs_of, identity_of(&target->units.items[i]), (uint32_t)runs.count - 1);
    }
    idmap_free(&runs_of);
    vec_sort(&runs, compare_newest_first);
    return runs;
}

static StrId describe_run(const TargetDir *target, Run run, size_t compiled, RustBuild *build) {
    const StoredUnit *first = &target->units.items[run.from];
    StrBuf text = {0};
    strbuf_printf(&text, "%zu unit%s", compiled, compiled == 1 ? "" : "s");
    if (first->folder)
        strbuf_printf(&text, " in %s", build_text(build, first->folder));
    time_t began = run.began / SECOND;
    struct tm local;
    char date[32];
    if (target->times_hold && localtime_r(&began, &local) && strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S", &local))
        strbuf_printf(&text, " at %s", date);
    if (first->flags)
        strbuf_printf(&text, " with %s", build_text(build, first->flags));
    StrId id = build_string(build, strbuf_str(&text));
    strbuf_free(&text);
    return id;
}

// The runs of build scripts have no passes, and so are no units.
static void note_scripts(const TargetDir *target, Run run, RustBuild *build) {
    const StoredUnit *longest = NULL;
    int64_t sum = 0;
    for (const StoredUnit *stored = &target->units.items[run.from]; stored < target->units.items + run.to; stored++) {
        if (stored->unit.passes.count)
            continue;
        sum = time_add(sum, MAX(stored->ended - stored->began, 0));
        if (!longest || stored->ended - stored->began > longest->ended - longest->began)
            longest = stored;
    }
    if (longest && target->times_hold && sum > (run.ended - run.began) / 10)
        build_note(
            build,
            "Build scripts also ran for %s, which is in no unit here; that of %s took %s. `perfwalk cargo build` "
            "counts them.",
            units_weight((double)sum, UNIT_NANOSECONDS).text, build_text(build, longest->unit.name.package),
            units_weight((double)(longest->ended - longest->began), UNIT_NANOSECONDS).text);
}

static void take_run(TargetDir *target, Run run, RustBuild *build) {
    size_t before = build->units.count;
    uint32_t number = (uint32_t)MIN(build->runs.count, RUN_LIMIT - 1);
    for (size_t i = run.from; i < run.to; i++)
        if (target->units.items[i].unit.passes.count)
            target_dir_take(target, &target->units.items[i], run.began, build)->run = number;
    if (build->units.count == before)
        return;
    if (!number)
        note_scripts(target, run, build);
    if (build->runs.count < RUN_LIMIT)
        vec_push(&build->runs, describe_run(target, run, build->units.count - before, build));
    else
        vec_last(&build->runs) = build_string(build, STR("all older builds"));
}

void target_dir_take_all(TargetDir *target, RustBuild *build) {
    sort_units(target);
    RunVec runs = find_runs(target);
    for (size_t i = 0; i < runs.count; i++)
        take_run(target, runs.items[i], build);
    vec_free(&runs);
}
