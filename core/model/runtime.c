#include "core/model/runtime.h"

// node's jitdump has lines, but its end is lost if node is killed; its map is always whole. So it is with Python's
// jitdump, and its map is enough.
const Runtime RUNTIMES[RUNTIME_COUNT] = {
    [RUNTIME_NODE] = {"Node.js", "JavaScript", .modules = WORDS("node", "nodejs", "libnode"),
                      .launchers = WORDS("npm", "npx", "yarn", "pnpm"),
                      .extensions = WORDS(".js", ".mjs", ".cjs", ".ts"), .comes_prebuilt = true,
                      .perf_map = "node --perf-basic-prof --interpreted-frames-native-stack ...",
                      .jitdump = "node --perf-prof ...",
                      .setting = {"NODE_OPTIONS", "--perf-prof --perf-basic-prof --interpreted-frames-native-stack",
                                  "--perf-", .is_list = true,
                                  .restart = "node --perf-basic-prof --interpreted-frames-native-stack"}},
    [RUNTIME_JAVA] = {"Java", "Java", .modules = WORDS("java", "libjvm", "libjli", "libjava", "jvm"),
                      .launchers = WORDS("mvn", "mvnw", "gradle", "gradlew"), .comes_prebuilt = true,
                      .perf_map =
                          "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer ...",
                      .frame_pointers = "java -XX:+PreserveFramePointer ...",
                      .setting = {"JAVA_TOOL_OPTIONS",
                                  "-XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockDiagnosticVMOptions "
                                  "-XX:+PreserveFramePointer -XX:+DumpPerfMapAtExit",
                                  "DumpPerfMapAtExit", .is_list = true, .restart = "java -XX:+PreserveFramePointer"}},
    [RUNTIME_DOTNET] = {".NET", ".NET",
                        .modules = WORDS("dotnet", "coreclr", "libcoreclr", "clr", "clrjit", "libclrjit"),
                        .comes_prebuilt = true, .perf_map = "DOTNET_PerfMapEnabled=3 dotnet ...",
                        .jitdump = "DOTNET_PerfMapEnabled=2 dotnet ...",
                        .setting = {"DOTNET_PerfMapEnabled", "1", .restart = "DOTNET_PerfMapEnabled=1"}},
    [RUNTIME_PYTHON] = {"Python", "Python", .modules = WORDS("python", "libpython"), .launchers = WORDS("uv"),
                        .extensions = WORDS(".py"), .comes_prebuilt = true,
                        .loops = WORDS("_PyEval_EvalFrameDefault", "PyEval_EvalFrameEx"), .function_prefix = "py::",
                        .profiler = "py-spy record --format speedscope -o profile.json -p PID",
                        .perf_map = "python3 -X perf ...", .first_with_names = 312,
                        .setting = {"PYTHONPERFSUPPORT", "1", "-X perf", .restart = "python -X perf"}},
    [RUNTIME_RUBY] = {"Ruby", "Ruby", .modules = WORDS("ruby", "libruby"), .extensions = WORDS(".rb"),
                      .comes_prebuilt = true, .loops = WORDS("rb_vm_exec", "vm_exec_core"), .function_prefix = "[JIT]",
                      .profiler = "rbspy record --format speedscope --file profile.json --pid PID",
                      .perf_map = "ruby --yjit-perf ...", .frame_pointers = "ruby --yjit-perf ..."},
    [RUNTIME_PHP] = {"PHP", "PHP", .modules = WORDS("php", "php-fpm", "libphp"), .extensions = WORDS(".php"),
                     .comes_prebuilt = true, .loops = WORDS("execute_ex"), .function_prefix = "JIT$"},
    [RUNTIME_PERL] = {"Perl", "Perl", .modules = WORDS("perl", "libperl"), .extensions = WORDS(".pl"),
                      .loops = WORDS("Perl_runops_standard")},
    [RUNTIME_LUA] = {"Lua", "Lua", .modules = WORDS("lua", "liblua", "luajit", "libluajit"),
                     .extensions = WORDS(".lua"), .loops = WORDS("luaV_execute")},
    [RUNTIME_ERLANG] = {"Erlang", "Erlang", .modules = WORDS("beam"), .comes_prebuilt = true,
                        .perf_map = "erl +JPperf map ...", .jitdump = "erl +JPperf dump ...",
                        .frame_pointers = "erl +JPperf true ..."},
    [RUNTIME_WASMTIME] = {"Wasmtime", "WebAssembly", .modules = WORDS("wasmtime"),
                          .perf_map = "wasmtime --profile=perfmap ...", .jitdump = "wasmtime --profile=jitdump ..."},
    [RUNTIME_DENO] = {"Deno", "JavaScript", .modules = WORDS("deno"), .comes_prebuilt = true},
    [RUNTIME_BUN] = {"Bun", "JavaScript", .modules = WORDS("bun"), .comes_prebuilt = true},
    [RUNTIME_V8] = {"V8", "JavaScript", .modules = WORDS("libv8")},
    [RUNTIME_PYPY] = {"PyPy", "Python", .modules = WORDS("pypy", "libpypy")},
    [RUNTIME_MONO] = {"Mono", ".NET", .modules = WORDS("mono")},
    [RUNTIME_JULIA] = {"Julia", "Julia", .modules = WORDS("julia", "libjulia")},
};

static bool starts_with_digit(Str text) {
    return text.len && text.ptr[0] >= '0' && text.ptr[0] <= '9';
}

// "python3.13t", "node-20" and "libjvm.so" are named after their first words, and "node.js" and "nodemon" are not.
static bool is_named_after(Str name, Words words) {
    Str rest = str_cut(&name, ' '), stem = str_cut(&rest, '.'), extension = str_cut(&rest, '.');
    bool is_binary = match_any(extension, MATCH_WHOLE, WORDS("", "so", "exe", "dll", "dylib", "smp"));
    if (!is_binary && !starts_with_digit(extension))
        return false;
    while (!match_any(stem, MATCH_WHOLE, words)) {
        if (!stem.len || !strchr("0123456789-", stem.ptr[stem.len - 1]))
            return false;
        stem.len--;
    }
    return true;
}

const Runtime *runtime_of_module(Str name) {
    for (RuntimeId id = 0; id < RUNTIME_COUNT; id++)
        if (is_named_after(name, RUNTIMES[id].modules))
            return &RUNTIMES[id];
    return NULL;
}

const Runtime *runtime_of_launcher(Str name) {
    for (RuntimeId id = 0; id < RUNTIME_COUNT; id++)
        if (is_named_after(name, RUNTIMES[id].launchers))
            return &RUNTIMES[id];
    return NULL;
}

const Runtime *runtime_of_source(Str path) {
    for (RuntimeId id = 0; path.len && id < RUNTIME_COUNT; id++)
        if (RUNTIMES[id].extensions && match_any(path, MATCH_END, RUNTIMES[id].extensions))
            return &RUNTIMES[id];
    return NULL;
}

const Runtime *runtime_of_loop(Str function) {
    for (RuntimeId id = 0; id < RUNTIME_COUNT; id++)
        if (RUNTIMES[id].loops && match_any(function, MATCH_WHOLE, RUNTIMES[id].loops))
            return &RUNTIMES[id];
    return NULL;
}

static unsigned eat_number(Str *text) {
    unsigned number = 0;
    for (; starts_with_digit(*text); *text = str_skip(*text, 1))
        number = number * 10 + (unsigned)(text->ptr[0] - '0');
    return number;
}

unsigned runtime_version(Str name) {
    while (name.len && !starts_with_digit(name))
        name = str_skip(name, 1);
    unsigned major = eat_number(&name);
    return str_eat(&name, ".") && starts_with_digit(name) ? major * 100 + eat_number(&name) : 0;
}

bool runtime_is_too_old(const Runtime *runtime, unsigned version) {
    return version && version < runtime->first_with_names;
}
