// Advice on the code that language runtimes generate or interpret.
#include "core/model/runtime.h"
#include "loaders/advice/advice_case.h"

// NULL also for a runtime whose generated code we have no advice on.
static const Runtime *runtime_named(Str name) {
    const Runtime *runtime = runtime_of_module(name);
    return runtime && runtime->perf_map ? runtime : NULL;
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
        case_fixed_command(subject, runtime->perf_map);
        if (runtime->setting.variable) {
            case_fix(subject, "Or let perfwalk start it, which sees to that:");
            case_fixed_command(subject, "perfwalk record -- COMMAND");
        }
    } else {
        case_fix(subject, "Start the runtime so that it writes /tmp/perf-PID.map, and record again. For example:");
        for (RuntimeId id = 0; id < RUNTIME_COUNT; id++)
            if (RUNTIMES[id].setting.variable)
                case_fixed_command(subject, RUNTIMES[id].perf_map);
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
    if (runtime && runtime->jitdump)
        case_fixed_command(subject, runtime->jitdump);
    bool has_that_clock = subject->source->sampling.recorder == RECORDER_PERFWALK;
    case_record(subject, (RecordingChange){.options = has_that_clock ? NULL : "-k mono"});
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
        if (!runtime || runtime == &RUNTIMES[RUNTIME_JAVA]) {
            case_fix(subject, "For a JVM that keeps running, write the map just before the recording ends:");
            case_command(subject, "jcmd PID Compiler.perfmap");
        }
    } else {
        const char *by = "";
        if (runtime)
            by = arena_printf(&subject->arena, "%s by %s", known ? "" : ", perhaps", runtime->name);
        case_reason(subject, "This code was generated at run time%s, and no map of its names was found.", by);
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
    if (runtime && !runtime->frame_pointers) {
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
    case_fixed_command(subject, runtime->frame_pointers);
}

// Generated code without names counts too: it has a cause of its own.
static bool shows_its_program(const Symbols *symbols, const Recording *recording, const Runtime *interpreter) {
    ModuleId asked = NO_ID;
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        const Function *function = symbols_function(symbols, id);
        const char *prefix = interpreter->function_prefix;
        if (prefix && str_starts(strpool_str(&symbols->strings, function->name), prefix))
            return true;
        if (match_any(strpool_str(&symbols->strings, function->file), MATCH_END, interpreter->extensions))
            return true;
        if (!(function->flags & FRAME_JIT) || !function->cause || function->example == NO_ID)
            continue;
        ModuleId module = recording->locations.items[function->example].module;
        bool is_new = module != NO_ID && module != asked;
        if (is_new && runtime_of_process(recording, &recording->modules.items[module]) == interpreter)
            return true;
        asked = module;
    }
    return false;
}

void advice_notice_interpreters(Symbols *symbols, const Recording *recording) {
    for (FunctionId id = 0; id < symbols->functions.count; id++) {
        const Runtime *interpreter =
            runtime_of_loop(strpool_str(&symbols->strings, symbols_function(symbols, id)->name));
        if (interpreter && !shows_its_program(symbols, recording, interpreter))
            symbols_add_notice(symbols, recording, id, CAUSE_INTERPRETER);
    }
}

static void advise_python(Case *subject, const Runtime *python) {
    bool is_old = runtime_is_too_old(python, runtime_version(str_from(subject->name)));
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
    const char *loop = "";
    for (FunctionId id = 0; id < symbols->functions.count && !runtime_of_loop(str_from(loop)); id++)
        if (symbols_function(symbols, id)->diagnosis == diagnosis)
            loop = symbols_name(symbols, id);
    const Runtime *interpreter = runtime_of_loop(str_from(loop));
    if (!interpreter) {
        case_reason(subject, "%s", cause_meaning(CAUSE_INTERPRETER));
        return;
    }
    subject->rerecord = true;
    case_reason(subject,
                "These stacks show the interpreter of %s, in %s, and not the %s functions that it was running.",
                interpreter->name, loop, interpreter->name);
    if (interpreter == &RUNTIMES[RUNTIME_PYTHON]) {
        advise_python(subject, interpreter);
        return;
    }
    case_fix(subject, "Only a profiler for %s can see them. perfwalk opens its folded stacks or speedscope file%s",
             interpreter->name, interpreter->profiler ? ":" : ".");
    if (interpreter->profiler)
        case_fixed_command(subject, interpreter->profiler);
}
