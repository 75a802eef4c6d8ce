#include "loaders/recorder/cargo/rust_program.h"

#include "loaders/recorder/launch.h"
#include "loaders/system/procfs.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

// One of the user's runners.
typedef struct {
    const char *key; // In the configuration; NULL for one from the environment.
    WordList words;  // Empty where the user has none.
} Runner;

// The files are in memory, and cargo's children reach them through /proc.
typedef struct {
    RustProgram *program;
    CargoCall *call;
    FILE *script, *notes, *config;
    VEC(Runner) runners;  // The noting script gets an index into these as its first word.
    WordList environment; // Changes for cargo, which its programs must not see.
    json_t *opt_levels;   // For each executable, by its real path.
} CargoBuild;

bool rust_program_is_run_by(const char *const *cargo_words) {
    CargoCall call;
    cargo_call_parse(&call, cargo_words);
    bool runs = cargo_call_runs_programs(&call);
    cargo_call_free(&call);
    return runs;
}

static FILE *open_memory_file(void) {
    return fdopen(memfd_create("cargo", MFD_CLOEXEC), "w");
}

static void close_memory_file(FILE *file) {
    if (file)
        fclose(file);
}

static const char *memory_file_path(CargoCall *call, FILE *file) {
    char *path = procfs_descriptor_path(fileno(file)), *kept = arena_copy(&call->texts, str_from(path));
    free(path);
    return kept;
}

static void keep_debug_info(CargoBuild *build, const char *table) {
    fprintf(build->config, "%s.debug = true\n%s.strip = false\n", table, table);
}

// Cargo knows which profile it uses, so all get debug info, and so do their overrides for packages.
static void configure_profiles(CargoBuild *build, const char *workspace) {
    CargoCall *call = build->call;
    json_t *config = cargo_call_config_with(call, arena_printf(&call->texts, "%s/Cargo.toml", workspace));
    json_t *profiles = json_pack("{s{}s{}s{}s{}}", "dev", "release", "test", "bench");
    if (config)
        json_object_update(profiles, json_object_get(config, "profile"));
    else if (call->profile)
        json_object_set_new(profiles, call->profile, json_object());
    const char *name, *package;
    json_t *profile, *override;
    json_object_foreach(profiles, name, profile) {
        const char *table = arena_printf(&call->texts, "profile.%s", cargo_call_quote(call, name));
        keep_debug_info(build, table);
        json_object_foreach(json_object_get(profile, "package"), package, override) {
            keep_debug_info(build, arena_printf(&call->texts, "%s.package.%s", table, cargo_call_quote(call, package)));
        }
    }
    json_decref(profiles);
    json_decref(config);
}

// Returns the runner's index.
static size_t add_runner(CargoBuild *build, const char *key, const json_t *setting) {
    Runner runner = {.key = key};
    cargo_call_add_setting(build->call, setting, &runner.words);
    vec_push(&build->runners, runner);
    return build->runners.count - 1;
}

// Cargo refuses to overrule an array with a text, or a text with an array.
static void replace_runner(CargoBuild *build, const char *target, const json_t *setting) {
    CargoCall *call = build->call;
    size_t index = add_runner(build, arena_printf(&call->texts, "target.%s.runner", target), setting);
    const char *script = memory_file_path(call, build->script);
    fprintf(build->config, "target.%s.runner = ", cargo_call_quote(call, target));
    if (json_is_array(setting))
        fprintf(build->config, "['/bin/sh', '%s', '%zu']\n", script, index);
    else
        fprintf(build->config, "'/bin/sh %s %zu'\n", script, index);
}

// A runner for a triple comes before any for a cfg(). Of those only one may match, so the one for programs that have
// no runner is given the condition that no other does.
static void replace_configured_runners(CargoBuild *build, json_t *targets) {
    StrBuf conditions = {0};
    const char *target;
    json_t *table;
    json_object_foreach(targets, target, table) {
        json_t *setting = json_object_get(table, "runner");
        Str condition = str_from(target);
        if (!setting)
            continue;
        if (str_eat(&condition, "cfg(") && str_eat_suffix(&condition, ")")) {
            strbuf_printf(&conditions, "%.*s,", STR_ARG(condition));
            replace_runner(build, target, setting);
            continue;
        }
        // Only when it is asked for the very key does cargo weigh the environment against the files.
        json_t *chosen = cargo_call_config(build->call, arena_printf(&build->call->texts, "target.%s.runner", target));
        replace_runner(build, target, chosen ? chosen : setting);
        json_decref(chosen);
    }
    replace_runner(build, arena_printf(&build->call->texts, "cfg(not(any(%s)))", strbuf_text(&conditions)), NULL);
    strbuf_free(&conditions);
}

static void replace_runners_in_environment(CargoBuild *build) {
    CargoCall *call = build->call;
    for (char **variable = environ; *variable; variable++) {
        Str value = str_from(*variable);
        Str name = str_cut(&value, '='), target = name;
        if (!str_eat(&target, "CARGO_TARGET_") || !str_eat_suffix(&target, "_RUNNER"))
            continue;
        json_t *setting = json_stringn_nocheck(value.ptr, value.len);
        size_t index = add_runner(build, NULL, setting);
        json_decref(setting);
        vec_push(&build->environment, arena_printf(&call->texts, "%.*s=/bin/sh %s %zu", STR_ARG(name),
                                                   memory_file_path(call, build->script), index));
    }
}

static bool configure(CargoBuild *build, Error *error) {
    json_t *metadata = cargo_call_metadata(build->call);
    const char *target_dir = json_string_value(json_object_get(metadata, "target_directory"));
    const char *workspace = json_string_value(json_object_get(metadata, "workspace_root"));
    json_t *config = metadata ? cargo_call_config(build->call, "") : NULL;
    bool found = target_dir && workspace && config;
    if (found) {
        const char *parent = build->call->target_dir ? build->call->target_dir : target_dir;
        cargo_call_build_in(build->call, arena_printf(&build->call->texts, "%s/perfwalk", parent));
        configure_profiles(build, workspace);
        replace_configured_runners(build, json_object_get(config, "target"));
        replace_runners_in_environment(build);
    } else if (!metadata) {
        build->program->build_status = CARGO_FAILED;
        error_set(error, "see its messages above", "cargo cannot read a project here");
    } else {
        error_set(error, "build with cargo, and record the program itself", "cargo does not show its configuration");
    }
    json_decref(metadata);
    json_decref(config);
    return found;
}

// Returns whether the user asked for JSON too. Otherwise cargo is told to print diagnostics as it would have.
static bool ask_for_messages(CargoCall *call) {
    Str format = str_from(call->message_formats.count ? vec_last(&call->message_formats) : "human");
    bool is_short = str_is_nocase(format, "short");
    if (!is_short && !str_is_nocase(format, "human"))
        return true;
    call->message_formats.count = 0;
    vec_push(&call->message_formats, "json-render-diagnostics");
    if (is_short)
        vec_push(&call->message_formats, "json-diagnostic-short");
    return false;
}

static void note_artifact(CargoBuild *build, const json_t *message) {
    const char *executable = json_string_value(json_object_get(message, "executable"));
    char *path = executable ? realpath(executable, NULL) : NULL;
    if (path)
        json_object_set_nocheck(build->opt_levels, path,
                                json_object_get(json_object_get(message, "profile"), "opt_level"));
    free(path);
}

// What follows the build's last message comes from the stand-in for rustdoc. Other text, such as help, is passed on.
static void read_messages(CargoBuild *build, Str output, bool shows_json) {
    bool finished = false;
    while (output.len && !finished) {
        Str line = str_cut(&output, '\n');
        json_t *message = json_loadb(line.ptr, line.len, 0, NULL);
        const char *reason = json_string_value(json_object_get(message, "reason"));
        if (!reason || shows_json)
            printf("%.*s\n", STR_ARG(line));
        note_artifact(build, message);
        finished = str_is(str_from(reason), "build-finished");
        json_decref(message);
    }
    fflush(stdout);
    build->program->skips_doc_tests = output.len > 0;
}

static bool run_cargo(CargoBuild *build, Error *error) {
    CargoCall *call = build->call;
    fprintf(build->script, CARGO_RUNS_NOTING_SCRIPT, memory_file_path(call, build->notes));
    if (fflush(build->script) != 0 || fflush(build->config) != 0)
        return error_set(error, NULL, "cannot configure cargo: %s", strerror(errno));
    if (strcmp(call->command, "test") == 0)
        vec_push(&build->environment, "RUSTDOC=echo");
    vec_push(&build->environment, NULL);
    bool shows_json = ask_for_messages(call);
    vec_push(&call->configs, memory_file_path(call, build->config));
    WordList words = cargo_call_words(call);
    call->configs.count--; // Later questions are about the user's configuration.
    StrBuf output = {0};
    int status = process_run(&(ProcessPlan){words.items, .environment = build->environment.items}, &output, NULL, NULL);
    read_messages(build, strbuf_str(&output), shows_json);
    strbuf_free(&output);
    vec_free(&words);
    if (status == 0)
        return true;
    build->program->build_status = process_exit_status(status);
    return error_set(error, "see its messages above", "cargo %s failed, so nothing was recorded", call->command);
}

// The setting as it is without our changes for cargo; NULL if there is then none.
static const char *users_setting(CargoBuild *build, const char *setting) {
    for (const char **ours = build->environment.items; *ours; ours++) {
        if (strcmp(*ours, setting) != 0)
            continue;
        Str rest = str_from(setting);
        const char *name = arena_copy(&build->call->texts, str_cut(&rest, '='));
        const char *value = getenv(name);
        return value ? arena_printf(&build->call->texts, "%s=%s", name, value) : NULL;
    }
    return setting;
}

static void restore_environment(CargoBuild *build, CargoRun *run) {
    WordList restored = {0};
    for (const char **noted = run->environment.items; *noted; noted++) {
        const char *setting = users_setting(build, *noted);
        if (setting)
            vec_push(&restored, setting);
    }
    vec_push(&restored, NULL);
    vec_free(&run->environment);
    run->environment = restored;
}

// Puts the runner's words in the place of its index.
static void restore_runner(CargoBuild *build, CargoRun *run) {
    uint64_t index = 0;
    (void)str_to_u64(str_from(run->words.items[0]), 10, &index);
    const Runner *runner = vec_at(&build->runners, index);
    WordList words = runner->words;
    vec_unshare(&words);
    if (words.count)
        words.items[0] = cargo_call_locate(build->call, runner->key, words.items[0]);
    for (size_t i = 1; i < run->words.count; i++)
        vec_push(&words, run->words.items[i]);
    vec_free(&run->words);
    run->words = words;
}

static bool is_unoptimized(const CargoBuild *build, const char *executable) {
    char *path = realpath(executable, NULL);
    const char *level = path ? json_string_value(json_object_get(build->opt_levels, path)) : NULL;
    free(path);
    return str_is(str_from(level), "0");
}

static bool collect_runs(CargoBuild *build, Error *error) {
    RustProgram *program = build->program;
    CargoCall *call = build->call;
    if (!cargo_runs_read(&program->runs, memory_file_path(call, build->notes), &call->texts))
        return error_set(error, NULL, "cannot read what cargo would run: %s", strerror(errno));
    if (!program->runs.count && program->skips_doc_tests)
        return error_set(error, "move the code to a test or an example", "doc tests cannot be recorded");
    if (!program->runs.count)
        return error_set(error, "name one with --bin, --test or --bench, and leave out --no-run",
                         "cargo %s has no program to run", call->command);
    program->is_optimized = true;
    for (CargoRun *run = program->runs.items; run != vec_end(&program->runs); run++) {
        const char *executable = *vec_at(&run->words, 1);
        if (is_unoptimized(build, executable))
            program->is_optimized = false;
        program->name = str_basename(str_from(executable)).ptr;
        restore_runner(build, run);
        restore_environment(build, run);
    }
    if (program->runs.count > 1)
        program->name = arena_printf(&call->texts, "cargo %s", call->command);
    return true;
}

static bool build_programs(RustProgram *program, Error *error) {
    CargoBuild build = {program,
                        &program->call,
                        open_memory_file(),
                        open_memory_file(),
                        open_memory_file(),
                        .opt_levels = json_object()};
    bool built = build.script && build.notes && build.config;
    if (!built)
        error_set(error, NULL, "cannot configure cargo: %s", strerror(errno));
    built = built && configure(&build, error) && run_cargo(&build, error) && collect_runs(&build, error);
    close_memory_file(build.script);
    close_memory_file(build.notes);
    close_memory_file(build.config);
    for (size_t i = 0; i < build.runners.count; i++)
        vec_free(&build.runners.items[i].words);
    vec_free(&build.runners);
    vec_free(&build.environment);
    json_decref(build.opt_levels);
    return built;
}

static const char *choose_mode(const CargoCall *call) {
    if (strcmp(call->command, "run") == 0)
        return NULL;
    return cargo_call_has_option(call, "--no-fail-fast") ? CARGO_RUNS_NO_FAIL_FAST : CARGO_RUNS_FAIL_FAST;
}

static bool plan_with_helper(RustProgram *program, Error *error) {
    program->runs_file = open_memory_file();
    char *self = procfs_own_program();
    bool ready = self && program->runs_file && cargo_runs_write(&program->runs, fileno(program->runs_file));
    if (ready) {
        program->helper_words[0] = arena_copy(&program->call.texts, str_from(self));
        program->helper_words[1] = CARGO_RUNS_OPTION;
        program->helper_words[2] = program->mode;
        program->helper_words[3] = memory_file_path(&program->call, program->runs_file);
        program->plan.arguments = program->helper_words;
    } else {
        error_set(error, NULL, "cannot prepare cargo's programs: %s", strerror(errno));
    }
    free(self);
    return ready;
}

bool rust_program_build(RustProgram *program, const char *const *cargo_words, Error *error) {
    *program = (RustProgram){0};
    if (!launch_check("cargo", error))
        return false;
    cargo_call_parse(&program->call, cargo_words);
    if (!build_programs(program, error))
        return false;
    program->mode = choose_mode(&program->call);
    if (program->mode && program->runs.count > 1)
        return plan_with_helper(program, error);
    // A single program is recorded with no process of ours beside it.
    const CargoRun *run = vec_at(&program->runs, 0);
    program->plan = (ProcessPlan){run->words.items, run->environment.items, .directory = run->directory};
    return true;
}

int rust_program_status(const RustProgram *program, int wait_status) {
    return program->mode ? cargo_runs_status(program->mode, wait_status) : wait_status;
}

void rust_program_free(RustProgram *program) {
    close_memory_file(program->runs_file);
    cargo_runs_free(&program->runs);
    cargo_call_free(&program->call);
}
