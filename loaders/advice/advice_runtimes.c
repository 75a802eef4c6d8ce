// Advice on the code that language runtimes generate or interpret.
#include "loaders/advice/advice_case.h"

typedef struct {
    const char *module, *name; // The start of the name of a module that shows the runtime, and the runtime's name.
    const char *map, *dump;    // How to make it write a perf map, and a jitdump if it can.
    const char *frames;        // How to make it keep frame pointers, unless it always does.
    bool set_up_by_record;
} Runtime;

#define NODE_MAP "node --perf-basic-prof --interpreted-frames-native-stack ..."

static const Runtime runtimes[] = {
    {"node", "Node.js", NODE_MAP, "node --perf-prof ...", .set_up_by_record = true},
    {"libnode", "Node.js", NODE_MAP, "node --perf-prof ...", .set_up_by_record = true},
    {"libjvm", "Java", "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer ...",
     .frames = "java -XX:+PreserveFramePointer ...", .set_up_by_record = true},
    {"libcoreclr", ".NET", "DOTNET_PerfMapEnabled=3 dotnet ...", "DOTNET_PerfMapEnabled=2 dotnet ...",
     .set_up_by_record = true},
    {"python", "Python", "python3 -X perf ...", .set_up_by_record = true},
    {"libpython", "Python", "python3 -X perf ...", .set_up_by_record = true},
    {"beam", "Erlang", "erl +JPperf map ...", "erl +JPperf dump ...", .frames = "erl +JPperf true ..."},
    {"wasmtime", "Wasmtime", "wasmtime --profile=perfmap ...", .dump = "wasmtime --profile=jitdump ..."},
    {"libruby", "Ruby", "ruby --yjit-perf ...", .frames = "ruby --yjit-perf ..."},
};

static const Runtime *runtime_named(Str name) {
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (str_starts(name, runtimes[i].module))
            return &runtimes[i];
    return NULL;
}

static const Runtime *runtime_of_process(const Recording *recording, const Module *generated) {
    const Runtime *runtime = NULL;
    for (size_t i = 0; generated && i < recording->threads.count && !runtime; i++)
        if (recording->threads.items[i].pid == generated->pid)
            runtime = runtime_named(strpool_str(&recording->strings, recording->threads.items[i].process));
    return runtime;
}

// Programs rename themselves, so the modules are a clue too. They may be those of another process, though.
static const Runtime *runtime_of_recording(const Recording *recording) {
    const Runtime *runtime = NULL;
    for (size_t i = 0; i < recording->modules.count && !runtime; i++)
        runtime = runtime_named(strpool_str(&recording->strings, recording->modules.items[i].name));
    return runtime;
}

static void fix_with_map(Case *subject, const Runtime *runtime) {
    subject->rerecord = true;
    if (runtime) {
        case_fix(subject, "Start %s so that it writes its names down, and record again:", runtime->name);
        case_fixed_command(subject, runtime->map);
        if (runtime->set_up_by_record) {
            case_fix(subject, "Or let perfwalk start it, which sees to that:");
            case_fixed_command(subject, "perfwalk record -- COMMAND");
        }
    } else {
        case_fix(subject, "Start the runtime so that it writes /tmp/perf-PID.map, and record again. For example:");
        for (size_t i = 1; i <= 4; i++)
            case_fixed_command(subject, runtimes[i].map);
    }
    case_fix(subject,
             "A map that was written on another machine, or in a container that has ended, can be copied here "
             "as %s:",
             str_basename(str_from(subject->module ? subject->identity.path : "perf-PID.map")).ptr);
    case_reopen(subject, "--debug-dir", "DIR");
}

static void advise_reused_addresses(Case *subject, const Runtime *runtime) {
    subject->likely = true;
    case_reason(subject, "The runtime's map has no times. It gives these addresses more than one name, as it put new "
                         "code where old code had been, and the last name may be wrong.");
    case_fix(subject, "Have the runtime write a jitdump, which has times, and record with the same clock:");
    if (runtime && runtime->dump)
        case_fixed_command(subject, runtime->dump);
    bool has_that_clock = subject->source->sampling.recorder == RECORDER_PERFWALK;
    case_record(subject, (Retake){.options = has_that_clock ? NULL : "-k mono"});
}

void advise_jit(Case *subject) {
    const Runtime *known = runtime_of_process(subject->recording, subject->module);
    const Runtime *runtime = known ? known : runtime_of_recording(subject->recording);
    const Module *module = subject->module;
    Cause cause = subject->cause;
    if (cause == CAUSE_UNVERIFIED_BINARY) {
        advise_reused_addresses(subject, runtime);
    } else if (cause == CAUSE_UNREADABLE && module) {
        case_reason(subject, "The runtime's map of its code belongs to another user.");
        case_fix(subject, "If you trust it, take it over:");
        case_command(subject, "sudo chown \"$(id -un)\" %s", subject->identity.path);
    } else if (cause == CAUSE_JIT_MAP_INCOMPLETE) {
        subject->likely = subject->rerecord = true;
        case_reason(subject,
                    "The runtime's map does not cover these addresses. It was written before this code was compiled, "
                    "was cut short when the process was killed, or leaves out the runtime's stubs.");
        case_fix(subject, "If they matter, record again, and let the process end by itself.");
        if (!runtime || strcmp(runtime->name, "Java") == 0) {
            case_fix(subject, "For a JVM that keeps running, write the map just before the recording ends:");
            case_command(subject, "jcmd PID Compiler.perfmap");
        }
    } else {
        case_reason(subject, "This code was generated at run time%s%s, and no map of its names was found.",
                    known     ? " by "
                    : runtime ? ", perhaps by "
                              : "",
                    runtime ? runtime->name : "");
        fix_with_map(subject, runtime);
    }
}

// A runtime that is known to keep frame pointers breaks a stack only where a function is setting up its frame.
void advise_generated_frames(Case *subject) {
    const Runtime *known = runtime_of_process(subject->recording, subject->module);
    const Runtime *runtime = known ? known : runtime_of_recording(subject->recording);
    case_reason(subject,
                "Stacks end in code that %s generated, at places where it has no unwind tables and no frame "
                "pointer leads on.",
                known ? known->name : "a runtime");
    if (runtime && !runtime->frames) {
        case_fix(subject, "A few such samples are normal: they fall in stubs, or as a function starts or returns. Self "
                          "costs are right.");
        return;
    }
    subject->rerecord = true;
    if (!runtime) {
        case_fix(subject, "Have the runtime keep frame pointers, or write a jitdump with unwinding records, and record "
                          "again.");
        return;
    }
    case_fix(subject, "If more than a few stacks are lost, start %s like this and record again:", runtime->name);
    case_fixed_command(subject, runtime->frames);
}

typedef struct {
    const char *loop; // The function in which it runs a program.
    const char *name;
    const char *prefix, *ending; // Of the names, and of the source files, of that program's functions.
    const char *profiler;        // A command that sees those functions, and writes a format that perfwalk reads.
} Interpreter;

static const Interpreter interpreters[] = {
    {"_PyEval_EvalFrameDefault", "Python", "py::", ".py", "py-spy record --format speedscope -o profile.json -p PID"},
    {"PyEval_EvalFrameEx", "Python", "py::", ".py", "py-spy record --format speedscope -o profile.json -p PID"},
    {"rb_vm_exec", "Ruby", "[JIT]", ".rb", "rbspy record --format speedscope --file profile.json --pid PID"},
    {"vm_exec_core", "Ruby", "[JIT]", ".rb", "rbspy record --format speedscope --file profile.json --pid PID"},
    {"execute_ex", "PHP", "JIT$", ".php", NULL},
    {"Perl_runops_standard", "Perl", NULL, ".pl", NULL},
    {"luaV_execute", "Lua", NULL, ".lua", NULL},
};

static const Interpreter *interpreter_with_loop(Str function) {
    for (size_t i = 0; i < COUNT_OF(interpreters); i++)
        if (str_is(function, interpreters[i].loop))
            return &interpreters[i];
    return NULL;
}

// Generated code without names counts too: it has a cause of its own.
static bool shows_its_program(const Symbols *symbols, const Recording *recording, const Interpreter *interpreter) {
    ModuleId asked = NO_ID;
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        const Function *function = symbols_function(symbols, id);
        if ((interpreter->prefix && str_starts(strpool_str(&symbols->strings, function->name), interpreter->prefix)) ||
            str_ends(strpool_str(&symbols->strings, function->file), interpreter->ending))
            return true;
        if (!(function->flags & FRAME_JIT) || !function->cause || function->example == NO_ID)
            continue;
        ModuleId module = recording->locations.items[function->example].module;
        const Runtime *runtime = module == NO_ID || module == asked
                                     ? NULL
                                     : runtime_of_process(recording, &recording->modules.items[module]);
        if (runtime && strcmp(runtime->name, interpreter->name) == 0)
            return true;
        asked = module;
    }
    return false;
}

void advice_notice_interpreters(Symbols *symbols, const Recording *recording) {
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        const Interpreter *interpreter =
            interpreter_with_loop(strpool_str(&symbols->strings, symbols_function(symbols, id)->name));
        if (interpreter && !shows_its_program(symbols, recording, interpreter))
            symbols_add_notice(symbols, recording, id, CAUSE_INTERPRETER);
    }
}

// By its file's name, as in libpython3.11.so.
static bool is_python_without_names(Str module) {
    Str version = str_skip(module, str_find(module, "python"));
    if (!str_eat(&version, "python3."))
        return str_starts(version, "python2");
    return strtoul(version.ptr, NULL, 10) < 12;
}

static void advise_python(Case *subject, const Interpreter *python) {
    bool is_old = is_python_without_names(str_from(subject->name));
    if (is_old)
        case_fix(subject, "Run it under Python 3.12 or later, which can name its functions.");
    else
        case_fix(subject, "Start Python with -X perf, which names its functions.");
    case_fix(subject, "Record again:");
    case_fixed_command(subject,
                       is_old ? "perfwalk record -- python3.12 -X perf ..." : "perfwalk record -- python3 -X perf ...");
    case_fix(subject, "Or, for any version and without a restart, open what py-spy writes:");
    case_fixed_command(subject, python->profiler);
}

void advise_interpreter(Case *subject, const Symbols *symbols, DiagnosisId diagnosis) {
    const Interpreter *interpreter = NULL;
    for (FunctionId id = 0; id < symbols->functions.count && !interpreter; id++)
        if (symbols_function(symbols, id)->diagnosis == diagnosis)
            interpreter = interpreter_with_loop(strpool_str(&symbols->strings, symbols_function(symbols, id)->name));
    if (!interpreter) {
        case_reason(subject, "%s", cause_meaning(CAUSE_INTERPRETER));
        return;
    }
    subject->rerecord = true;
    case_reason(subject,
                "These stacks show the interpreter of %s, in %s, and not the %s functions that it was running.",
                interpreter->name, interpreter->loop, interpreter->name);
    if (strcmp(interpreter->name, "Python") == 0) {
        advise_python(subject, interpreter);
        return;
    }
    case_fix(subject, "Only a profiler for %s can see them. perfwalk opens its folded stacks or speedscope file%s",
             interpreter->name, interpreter->profiler ? ":" : ".");
    if (interpreter->profiler)
        case_fixed_command(subject, interpreter->profiler);
}
