#include "loaders/recorder/runtimes.h"

#include "loaders/formats/perf/jitdump.h"
#include "loaders/recorder/jit_files.h"
#include "loaders/recorder/launch.h"

#include <ctype.h>
#include <unistd.h>

typedef enum {
    RUNTIME_NODE,
    RUNTIME_PYTHON,
    RUNTIME_JAVA,
    RUNTIME_DOTNET,
    RUNTIME_COUNT
} RuntimeKind;

typedef struct {
    const char *name;
    const char *programs; // Without a version at the end. Separated by spaces.
    const char *library;  // How the name of its shared library starts.
    const char *variable, *value;
    const char *own_choice; // Where this is in the command or the variable, the user has set it up.
    bool is_list;           // The variable holds options, to which ours are added.
    const char *restart;    // How to start it so that its code has names.
} RuntimeRow;

// node's jitdump has lines, but its end is lost if node is killed; its map is always whole. So it is with Python's
// jitdump, and its map is enough.
static const RuntimeRow RUNTIMES[RUNTIME_COUNT] = {
    [RUNTIME_NODE] = {"JavaScript", "node nodejs npm npx yarn pnpm", "libnode.so", "NODE_OPTIONS",
                      "--perf-prof --perf-basic-prof --interpreted-frames-native-stack", "--perf-", true,
                      "node --perf-basic-prof --interpreted-frames-native-stack"},
    [RUNTIME_PYTHON] = {"Python", "python uv", "libpython", "PYTHONPERFSUPPORT", "1", "-X perf", false,
                        "python -X perf"},
    [RUNTIME_JAVA] = {"Java", "java mvn mvnw gradle gradlew", "libjvm.so", "JAVA_TOOL_OPTIONS",
                      "-XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockDiagnosticVMOptions -XX:+PreserveFramePointer "
                      "-XX:+DumpPerfMapAtExit",
                      "DumpPerfMapAtExit", true, "java -XX:+PreserveFramePointer"},
    [RUNTIME_DOTNET] = {".NET", "dotnet", "libcoreclr.so", "DOTNET_PerfMapEnabled", "1", NULL, false,
                        "DOTNET_PerfMapEnabled=1"},
};

enum {
    FIRST_PYTHON_WITH_NAMES = 12 // The minor version.
};

typedef struct {
    bool has[RUNTIME_COUNT];
    unsigned python_minor; // 0 if it is not known.
} FoundRuntimes;

static bool is_listed(const char *list, Str word) {
    for (Str rest = str_from(list); rest.len;)
        if (str_equal(str_cut(&rest, ' '), word))
            return true;
    return false;
}

// "python3.13t" and "node-20" are "python" and "node".
static Str without_version(Str name) {
    size_t end = 0;
    while (end < name.len && isalpha((unsigned char)name.ptr[end]))
        end++;
    Str version = str_skip(name, end);
    (void)str_eat(&version, "-");
    return version.len && isdigit((unsigned char)version.ptr[0]) ? str_slice(name, 0, end) : name;
}

static void note_python_version(FoundRuntimes *found, Str name) {
    Str version = str_skip(name, str_find(name, "python"));
    if (str_starts(version, "python2"))
        found->python_minor = 1;
    if (!str_eat(&version, "python3."))
        return;
    found->python_minor = 0;
    for (; version.len && isdigit((unsigned char)version.ptr[0]); version = str_skip(version, 1))
        found->python_minor = found->python_minor * 10 + (unsigned)(version.ptr[0] - '0');
}

static bool python_is_too_old(const FoundRuntimes *found) {
    return found->python_minor && found->python_minor < FIRST_PYTHON_WITH_NAMES;
}

static bool match_name(FoundRuntimes *found, Str path) {
    Str name = str_basename(path);
    for (RuntimeKind kind = 0; kind < RUNTIME_COUNT; kind++) {
        if (!is_listed(RUNTIMES[kind].programs, without_version(name)) && !str_starts(name, RUNTIMES[kind].library))
            continue;
        found->has[kind] = true;
        note_python_version(found, name);
        return true;
    }
    return false;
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
    return is_listed("sh bash dash zsh ksh", str_basename(program));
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
    static const char wrappers[] = "env nice ionice taskset numactl chrt timeout time nohup stdbuf setsid setpriv "
                                   "unshare prlimit poetry pipenv conda micromamba";
    FoundRuntimes found = {0};
    Str first = str_from(command[0]);
    bool wraps = is_shell(first) || is_listed(wrappers, str_basename(first)), in_shell = false;
    for (const char *const *word = command; *word && (wraps || word == command); word++) {
        if (match_program(&found, str_from(*word)) || match_script(&found, *word))
            break;
        if (in_shell)
            match_shell_text(&found, str_from(*word));
        in_shell |= is_shell(str_from(*word));
    }
    return found;
}

static bool is_users_choice(RuntimeKind kind, Str command) {
    const RuntimeRow *row = &RUNTIMES[kind];
    const char *value = getenv(row->variable);
    if (kind == RUNTIME_PYTHON && (getenv("PYTHON_PERF_JIT_SUPPORT") || str_contains(command, "-Xperf")))
        return true;
    if (row->own_choice && str_contains(command, row->own_choice))
        return true;
    return row->is_list ? str_contains(str_from(value), row->own_choice) : value != NULL;
}

static void add_setting(RuntimeSetup *setup, const RuntimeRow *row) {
    const char *own = row->is_list ? getenv(row->variable) : NULL;
    vec_push(&setup->settings, memory_printf("%s=%s%s%s", row->variable, row->value, own ? " " : "", own ? own : ""));
}

static void say_python_is_too_old(StrBuf *said) {
    strbuf_add_text(said, "only the interpreter will be visible: Python names its functions from version 3.12 on\n");
}

RuntimeSetup runtimes_prepare(const char *const *command, StrBuf *said) {
    FoundRuntimes found = find_in_command(command);
    RuntimeSetup setup = {.has_deep_stacks = found.has[RUNTIME_PYTHON]};
    StrBuf line = {0};
    for (const char *const *word = command; *word; word++)
        strbuf_printf(&line, "%s ", *word);
    bool any_by_user = false;
    for (RuntimeKind kind = 0; kind < RUNTIME_COUNT; kind++) {
        if (!found.has[kind])
            continue;
        if (is_users_choice(kind, strbuf_str(&line))) {
            any_by_user = true;
        } else if (kind == RUNTIME_PYTHON && python_is_too_old(&found)) {
            say_python_is_too_old(said);
        } else {
            add_setting(&setup, &RUNTIMES[kind]);
            strbuf_printf(said, "turned on names for %s functions, through %s\n", RUNTIMES[kind].name,
                          RUNTIMES[kind].variable);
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
        strbuf_printf(said, "stacks will break in Java code; restart it as: %s\n", RUNTIMES[RUNTIME_JAVA].restart);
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
    for (RuntimeKind kind = 0; kind < RUNTIME_COUNT; kind++) {
        if (!found.has[kind])
            continue;
        if (kind == RUNTIME_JAVA)
            inspect_java(pid, has_names, said);
        else if (kind == RUNTIME_PYTHON && python_is_too_old(&found))
            say_python_is_too_old(said);
        else if (!has_names)
            strbuf_printf(said, "%s functions will have no names; restart it with: %s\n", RUNTIMES[kind].name,
                          RUNTIMES[kind].restart);
    }
}
