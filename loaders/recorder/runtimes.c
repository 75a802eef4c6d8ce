#include "loaders/recorder/runtimes.h"

#include "core/model/runtime.h"
#include "loaders/formats/perf/jitdump.h"
#include "loaders/recorder/jit_files.h"
#include "loaders/recorder/launch.h"

#include <unistd.h>

typedef struct {
    bool has[RUNTIME_COUNT];
    unsigned version[RUNTIME_COUNT]; // 0 if it is not known.
} FoundRuntimes;

// Only the runtimes that can be asked for names count.
static bool match_name(FoundRuntimes *found, Str path) {
    Str name = str_basename(path);
    const Runtime *own = runtime_of_module(name), *runtime = own ? own : runtime_of_launcher(name);
    if (!runtime || !runtime->setting.variable)
        return false;
    found->has[runtime - RUNTIMES] = true;
    if (own && runtime_version(name))
        found->version[runtime - RUNTIMES] = runtime_version(name);
    return true;
}

// By the name that it is called by, and then by the file that this leads to, which tells the version. A .NET
// application has its settings beside it.
static bool match_program(FoundRuntimes *found, Str name) {
    char *path = launch_find(name), *real = path ? realpath(path, NULL) : NULL;
    bool by_name = match_name(found, name), by_file = real && match_name(found, str_from(real));
    char *settings = real ? memory_printf("%s.runtimeconfig.json", real) : NULL;
    bool is_application = settings && access(settings, F_OK) == 0;
    found->has[RUNTIME_DOTNET] |= is_application;
    free(settings);
    free(real);
    free(path);
    return by_name || by_file || is_application;
}

// Which words a shell would run is not worked out. Asking a runtime that never starts does no harm.
static void match_shell_text(FoundRuntimes *found, Str text) {
    while (text.len) {
        Str line = str_trim(str_cut(&text, '\n'));
        for (size_t length; line.len && line.ptr[0] != '#'; line = str_skip(line, length + 1)) {
            for (length = 0; length < line.len && !strchr(" \t;&|()\"'`=", line.ptr[length]);)
                length++;
            if (match_name(&(FoundRuntimes){0}, str_slice(line, 0, length)))
                (void)match_program(found, str_slice(line, 0, length));
        }
    }
}

static bool is_shell(Str program) {
    return match_any(str_basename(program), MATCH_WHOLE, WORDS("sh", "bash", "dash", "zsh", "ksh"));
}

static bool match_script(FoundRuntimes *found, const char *word) {
    StrBuf script = {0};
    char *path = launch_find(str_from(word));
    bool is_script = launch_read_script(path ? path : word, &script);
    if (is_script && is_shell(launch_interpreter(strbuf_str(&script))))
        match_shell_text(found, strbuf_str(&script));
    else if (is_script)
        (void)match_program(found, launch_interpreter(strbuf_str(&script)));
    strbuf_free(&script);
    free(path);
    return is_script;
}

static FoundRuntimes find_in_command(const char *const *command) {
    Words wrappers = WORDS("env", "nice", "ionice", "taskset", "numactl", "chrt", "timeout", "time", "nohup", "stdbuf",
                           "setsid", "setpriv", "unshare", "prlimit", "poetry", "pipenv", "conda", "micromamba");
    FoundRuntimes found = {0};
    Str first = str_from(command[0]);
    bool wraps = is_shell(first) || match_any(str_basename(first), MATCH_WHOLE, wrappers), in_shell = false;
    for (const char *const *word = command; *word && (wraps || word == command); word++) {
        if (match_program(&found, str_from(*word)) || match_script(&found, *word))
            break;
        if (in_shell)
            match_shell_text(&found, str_from(*word));
        in_shell |= is_shell(str_from(*word));
    }
    return found;
}

static bool is_users_choice(RuntimeId kind, Str command) {
    const RuntimeSetting *row = &RUNTIMES[kind].setting;
    const char *value = getenv(row->variable);
    if (kind == RUNTIME_PYTHON && (getenv("PYTHON_PERF_JIT_SUPPORT") || str_contains(command, "-Xperf")))
        return true;
    if (row->own_choice && str_contains(command, row->own_choice))
        return true;
    return row->is_list ? str_contains(str_from(value), row->own_choice) : value != NULL;
}

static void add_setting(RuntimeSetup *setup, const RuntimeSetting *row) {
    const char *own = row->is_list ? getenv(row->variable) : NULL;
    vec_push(&setup->settings, memory_printf("%s=%s%s%s", row->variable, row->value, own ? " " : "", own ? own : ""));
}

static void say_too_old(const Runtime *runtime, StrBuf *said) {
    strbuf_printf(said, "only the interpreter will be visible: %s names its functions from version %u.%u on\n",
                  runtime->name, runtime->first_with_names / 100, runtime->first_with_names % 100);
}

RuntimeSetup runtimes_prepare(const char *const *command, StrBuf *said) {
    FoundRuntimes found = find_in_command(command);
    RuntimeSetup setup = {.has_deep_stacks = found.has[RUNTIME_PYTHON]};
    StrBuf line = {0};
    for (const char *const *word = command; *word; word++)
        strbuf_printf(&line, "%s ", *word);
    bool any_by_user = false;
    for (RuntimeId kind = 0; kind < RUNTIME_COUNT; kind++) {
        if (!found.has[kind])
            continue;
        if (is_users_choice(kind, strbuf_str(&line))) {
            any_by_user = true;
        } else if (runtime_is_too_old(&RUNTIMES[kind], found.version[kind])) {
            say_too_old(&RUNTIMES[kind], said);
        } else {
            add_setting(&setup, &RUNTIMES[kind].setting);
            strbuf_printf(said, "turned on names for %s functions, through %s\n", RUNTIMES[kind].language,
                          RUNTIMES[kind].setting.variable);
        }
    }
    setup.owns_files = setup.settings.count && !any_by_user;
    strbuf_free(&line);
    return setup;
}

const char **runtimes_environment(const RuntimeSetup *setup, const char *const *others) {
    VEC(const char *) all = {0};
    for (; others && *others; others++)
        vec_push(&all, *others);
    for (size_t i = 0; i < setup->settings.count; i++)
        vec_push(&all, setup->settings.items[i]);
    vec_push(&all, NULL);
    return all.items;
}

static bool started_with(pid_t pid, const char *option) {
    StrBuf text = {0};
    bool found = (procfs_read(pid, "cmdline", &text) && str_contains(strbuf_str(&text), option)) ||
                 (procfs_read(pid, "environ", &text) && str_contains(strbuf_str(&text), option));
    strbuf_free(&text);
    return found;
}

// jcmd signals the process, so running it is left to the user. Its map has only the code of that moment.
static void inspect_java(pid_t pid, bool has_map, StrBuf *said) {
    strbuf_printf(said, "Java methods %s; run this before the recording ends: jcmd %d Compiler.perfmap\n",
                  has_map ? "compiled since its map was written will have no names" : "will have no names", pid);
    if (!started_with(pid, "-XX:+PreserveFramePointer"))
        strbuf_printf(said, "stacks will break in Java code; restart it as: %s\n",
                      RUNTIMES[RUNTIME_JAVA].setting.restart);
}

void runtimes_inspect(pid_t pid, StrBuf *said) {
    FoundRuntimes found = {0};
    StrBuf maps = {0};
    ProcMap map;
    bool has_names = jit_files_has_map(pid);
    (void)procfs_read(pid, "maps", &maps);
    for (Str rest = strbuf_str(&maps); procfs_next_map(&rest, &map);) {
        (void)str_eat_suffix(&map.path, " (deleted)");
        (void)match_name(&found, map.path);
        has_names |= jitdump_is_announced_by(map.path);
    }
    strbuf_free(&maps);
    for (RuntimeId kind = 0; kind < RUNTIME_COUNT; kind++) {
        if (!found.has[kind])
            continue;
        if (kind == RUNTIME_JAVA)
            inspect_java(pid, has_names, said);
        else if (runtime_is_too_old(&RUNTIMES[kind], found.version[kind]))
            say_too_old(&RUNTIMES[kind], said);
        else if (!has_names)
            strbuf_printf(said, "%s functions will have no names; restart it with: %s\n", RUNTIMES[kind].language,
                          RUNTIMES[kind].setting.restart);
    }
}
