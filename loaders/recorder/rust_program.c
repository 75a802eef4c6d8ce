#include "loaders/recorder/rust_program.h"

#include "loaders/recorder/launch.h"
#include "loaders/system/system_file.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

// For each program, ended by NULs: its directory, its number of words, those words, its environment, and "".
#define RUNNER_SCRIPT "{ printf '%%s\\0' \"$PWD\" $# \"$@\"; cat /proc/$$/environ; printf '\\0'; } >>%s\n"

typedef struct {
    RustProgram *program;
    const char *toolchain, *command;
    WordList options;             // The user's for cargo, without --target-dir.
    const char *const *own_words; // From "--" on, or for `run` from the first word that is no option.
    const char *target_dir;
    WordList settings;
} CargoCall;

// One of the programs that cargo would have run.
typedef struct {
    const char *directory;
    WordList words, settings;
} NotedRun;

static const char *full_command(const char *word) {
    static const char *const commands[] = {"run", "test", "bench"};
    for (size_t i = 0; word && i < COUNT_OF(commands); i++)
        if (strcmp(word, commands[i]) == 0 || (i < 2 && word[0] == commands[i][0] && !word[1]))
            return commands[i];
    return NULL;
}

bool rust_program_is_run_by(const char *const *cargo_words) {
    return full_command(cargo_words[*cargo_words && **cargo_words == '+']);
}

static CargoCall parse_call(RustProgram *program, const char *const *words) {
    CargoCall call = {program, .toolchain = **words == '+' ? *words : NULL};
    words += call.toolchain != NULL;
    call.command = full_command(*words++);
    for (; *words && strcmp(*words, "--") != 0; words++) {
        if (strcmp(*words, "--target-dir") == 0 && words[1])
            call.target_dir = *++words;
        else if (str_starts(str_from(*words), "--target-dir="))
            call.target_dir = strchr(*words, '=') + 1;
        else
            vec_push(&call.options, *words);
    }
    call.own_words = words;
    return call;
}

// The value of --name VALUE or --name=VALUE; "" for a switch at the end; NULL if it is not given.
static const char *option_value(const CargoCall *call, const char *name) {
    for (size_t i = 0; i < call->options.count; i++) {
        Str word = str_from(call->options.items[i]);
        if (str_is(word, name))
            return i + 1 < call->options.count ? call->options.items[i + 1] : "";
        if (str_eat(&word, name) && str_eat(&word, "="))
            return word.ptr;
    }
    return NULL;
}

static WordList begin_cargo(const CargoCall *call, const char *command) {
    WordList words = {0};
    vec_push(&words, "cargo");
    if (call->toolchain)
        vec_push(&words, call->toolchain);
    vec_push(&words, command);
    return words;
}

// Releases the words. With an `output`, cargo is only being asked something.
static bool run_cargo(CargoCall *call, WordList *words, StrBuf *output) {
    vec_push(words, NULL);
    vec_push(&call->settings, NULL);
    int status = process_run(&(ProcessPlan){words->items, .environment = call->settings.items}, output, NULL, NULL);
    call->settings.count--;
    vec_free(words);
    return status == 0;
}

static bool find_target_dir(CargoCall *call) {
    WordList words = begin_cargo(call, "metadata");
    vec_push(&words, "--no-deps");
    vec_push(&words, "--format-version=1");
    if (option_value(call, "--manifest-path")) {
        vec_push(&words, "--manifest-path");
        vec_push(&words, option_value(call, "--manifest-path"));
    }
    StrBuf text = {0};
    json_t *metadata = run_cargo(call, &words, &text) ? json_loadb(text.ptr, text.len, 0, NULL) : NULL;
    const char *found = json_string_value(json_object_get(metadata, "target_directory"));
    call->target_dir = found ? arena_copy(&call->program->texts, str_from(found)) : NULL;
    json_decref(metadata);
    strbuf_free(&text);
    return call->target_dir;
}

// Sets CARGO_<TABLE>_<NAME>_<SETTING>.
static void configure(CargoCall *call, const char *table, Str name, const char *setting) {
    StrBuf text = {0};
    strbuf_printf(&text, "CARGO_%s_", table);
    for (size_t i = 0; i < name.len; i++)
        strbuf_add_char(&text, isalnum((unsigned char)name.ptr[i]) ? (char)toupper((unsigned char)name.ptr[i]) : '_');
    strbuf_printf(&text, "_%s", setting);
    vec_push(&call->settings, arena_copy(&call->program->texts, strbuf_str(&text)));
    strbuf_free(&text);
}

static const char *profile_name(const CargoCall *call) {
    if (option_value(call, "--profile"))
        return option_value(call, "--profile");
    if (option_value(call, "--release") || option_value(call, "-r"))
        return "release";
    return strcmp(call->command, "run") == 0 ? "dev" : call->command;
}

// A runner that is set for the target by name takes the place of any that the user has.
static void set_runner(CargoCall *call, const char *runner) {
    const char *setting = arena_printf(&call->program->texts, "RUNNER=%s", runner);
    WordList words = begin_cargo(call, "-vV");
    StrBuf version = {0};
    (void)run_cargo(call, &words, &version);
    for (Str rest = strbuf_str(&version); rest.len;) {
        Str line = str_cut(&rest, '\n');
        if (str_eat(&line, "host: "))
            configure(call, "TARGET", line, setting);
    }
    if (option_value(call, "--target"))
        configure(call, "TARGET", str_from(option_value(call, "--target")), setting);
    strbuf_free(&version);
}

static bool selects_targets(const CargoCall *call) {
    static const char *const selectors[] = {"--lib",   "--bin",   "--bins",    "--example", "--examples",   "--test",
                                            "--tests", "--bench", "--benches", "--doc",     "--all-targets"};
    for (size_t i = 0; i < COUNT_OF(selectors); i++)
        if (option_value(call, selectors[i]))
            return true;
    return false;
}

// Doc tests are left out, as their programs are deleted when cargo ends.
static bool build(CargoCall *call, const char *runner) {
    Arena *texts = &call->program->texts;
    const char *profile = profile_name(call), *folder = arena_printf(texts, "%s/perfwalk", call->target_dir);
    call->program->is_optimized = strcmp(profile, "dev") != 0 && strcmp(profile, "test") != 0;
    configure(call, "PROFILE", str_from(profile), "DEBUG=true");
    configure(call, "PROFILE", str_from(profile), "STRIP=none");
    set_runner(call, runner);
    vec_push(&call->settings, arena_printf(texts, "CARGO_BUILD_BUILD_DIR=%s", folder));
    WordList words = begin_cargo(call, call->command);
    vec_push(&words, arena_printf(texts, "--target-dir=%s", folder));
    vec_push(&words, arena_printf(texts, "--config=target.'cfg(all())'.runner='%s'", runner));
    if (strcmp(call->command, "test") == 0 && !selects_targets(call))
        vec_push(&words, "--tests");
    for (size_t i = 0; i < call->options.count; i++)
        vec_push(&words, call->options.items[i]);
    for (const char *const *word = call->own_words; *word; word++)
        vec_push(&words, *word);
    return run_cargo(call, &words, NULL);
}

// What cargo added to the environment, but not what it was given for the build.
static bool is_for_program(const CargoCall *call, const char *setting) {
    for (size_t i = 0; i < call->settings.count; i++)
        if (strcmp(call->settings.items[i], setting) == 0)
            return false;
    for (char **ours = environ; *ours; ours++)
        if (strcmp(*ours, setting) == 0)
            return false;
    return true;
}

static NotedRun read_run(const CargoCall *call, Str *notes) {
    Arena *texts = &call->program->texts;
    NotedRun run = {.directory = arena_copy(texts, str_cut(notes, '\0'))};
    uint64_t count = 0;
    (void)str_to_u64(str_cut(notes, '\0'), 10, &count);
    while (run.words.count < count && notes->len)
        vec_push(&run.words, arena_copy(texts, str_cut(notes, '\0')));
    for (Str setting; (setting = str_cut(notes, '\0')).len;)
        if (is_for_program(call, setting.ptr))
            vec_push(&run.settings, arena_copy(texts, setting));
    return run;
}

static void add_shell_words(StrBuf *script, const WordList *words) {
    for (size_t i = 0; i < words->count; i++) {
        strbuf_add_char(script, ' ');
        strbuf_add_shell_word(script, words->items[i]);
    }
}

// Like cargo, it stops at the first program that fails.
static void add_to_script(StrBuf *script, const NotedRun *run) {
    strbuf_add_text(script, script->len ? " && cd " : "cd ");
    strbuf_add_shell_word(script, run->directory);
    strbuf_add_text(script, " && env");
    add_shell_words(script, &run->settings);
    add_shell_words(script, &run->words);
}

static bool plan_runs(const CargoCall *call, Str notes) {
    RustProgram *program = call->program;
    StrBuf script = {0};
    size_t count = 0;
    for (; notes.len; count++) {
        NotedRun run = read_run(call, &notes);
        add_to_script(&script, &run);
        vec_free(&program->arguments);
        vec_free(&program->environment);
        program->arguments = run.words;
        program->environment = run.settings;
        program->plan.directory = run.directory;
    }
    if (count > 1) {
        program->arguments.count = program->environment.count = 0;
        vec_push(&program->arguments, "/bin/sh");
        vec_push(&program->arguments, "-c");
        vec_push(&program->arguments, arena_copy(&program->texts, strbuf_str(&script)));
    }
    strbuf_free(&script);
    if (!program->arguments.count)
        return false;
    program->name = count > 1 ? arena_printf(&program->texts, "cargo %s", call->command)
                              : str_basename(str_from(program->arguments.items[0])).ptr;
    vec_push(&program->arguments, NULL);
    vec_push(&program->environment, NULL);
    program->plan.arguments = program->arguments.items;
    program->plan.environment = program->environment.items;
    return true;
}

// The runner and its notes are files in memory, which cargo's children reach through /proc.
static bool build_and_plan(CargoCall *call, int script_fd, int notes_fd, Error *error) {
    Arena *texts = &call->program->texts;
    const char *notes_path = arena_printf(texts, "/proc/%d/fd/%d", getpid(), notes_fd);
    if (script_fd < 0 || notes_fd < 0 || dprintf(script_fd, RUNNER_SCRIPT, notes_path) < 0)
        return error_set(error, NULL, "cannot make a runner for cargo: %s", strerror(errno));
    if (!call->target_dir && !find_target_dir(call))
        return error_set(error, "run it in a Cargo project, or add --manifest-path", "cargo finds no project here");
    if (!build(call, arena_printf(texts, "/bin/sh /proc/%d/fd/%d", getpid(), script_fd)))
        return error_set(error, "see its messages above", "cargo %s failed, so nothing was recorded", call->command);
    StrBuf notes = {0};
    bool planned = system_file_read(notes_path, &notes) && plan_runs(call, strbuf_str(&notes));
    strbuf_free(&notes);
    return planned || error_set(error, "name one with --bin, --test or --bench, and leave out --no-run",
                                "cargo %s has no program to run", call->command);
}

bool rust_program_build(RustProgram *program, const char *const *cargo_words, Error *error) {
    *program = (RustProgram){0};
    if (!launch_check("cargo", error))
        return false;
    CargoCall call = parse_call(program, cargo_words);
    int script_fd = memfd_create("runner", MFD_CLOEXEC), notes_fd = memfd_create("runs", MFD_CLOEXEC);
    bool built = build_and_plan(&call, script_fd, notes_fd, error);
    if (script_fd >= 0)
        close(script_fd);
    if (notes_fd >= 0)
        close(notes_fd);
    vec_free(&call.options);
    vec_free(&call.settings);
    return built;
}

void rust_program_free(RustProgram *program) {
    vec_free(&program->arguments);
    vec_free(&program->environment);
    arena_free(&program->texts);
}
