#include "loaders/formats/foreign.h"

#include "core/base/cursor.h"

#include <elf.h>

#define HEADING_BYTES 4096
#define BYTES(literal)                                                                                                 \
    { literal, sizeof(literal) - 1 }

#define FROM_CPROFILE "convert it with: pyprof2calltree -i FILE -o callgrind.out"
#define FROM_PPROF "convert it with: go tool pprof -proto PROGRAM FILE > profile.pb.gz"
#define FROM_PERF "open the perf.data itself, or the text of: perf script > stacks.txt"
#define FROM_NODE "record with: node --cpu-prof SCRIPT"
#define RECORD_IT "record it with: perfwalk record -- PROGRAM"

// In a remedy, FILE stands for the input.
typedef struct {
    Str sign;
    const char *what, *remedy;
} ForeignKind;

static const ForeignKind BY_START[] = {
    {BYTES("FLR\0"), "a Java Flight Recorder file",
     "convert it with async-profiler's: jfrconv -o collapsed FILE stacks.folded"},
    {BYTES("JAVA PROFILE 1.0"), "a Java heap dump",
     "record with async-profiler: asprof -d 30 -o collapsed -f stacks.folded PID"},
    {BYTES("gmon\1\0\0\0"), "gprof's data, which has no stacks", "read it with `gprof PROGRAM FILE`, or " RECORD_IT},
    {BYTES("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"), "a CPU profile of gperftools", FROM_PPROF},
    {BYTES("heap profile: "), "a heap profile in pprof's old text", FROM_PPROF},
    {BYTES("goroutine profile: total"), "a profile in pprof's old text", FROM_PPROF},
    {BYTES("--- contention"), "a profile in pprof's old text", FROM_PPROF},
    {BYTES("--- mutex:"), "a profile in pprof's old text", FROM_PPROF},
    {BYTES("heap_v2/"), "a heap profile of jemalloc", "convert it with: jeprof --collapsed PROGRAM FILE > heap.folded"},
    {BYTES("Nettrace"), "a .NET trace", "convert it with: dotnet-trace convert --format Speedscope FILE"},
    {BYTES("\x17\x08\x44tracing"), "a trace of trace-cmd", "read it with: trace-cmd report FILE"},
    {BYTES("rbspy0"), "rbspy's raw data",
     "convert it with: rbspy report --format speedscope --input FILE --output profile.json"},
    {BYTES("memray\0"), "a capture of memray", "read it with: memray tree FILE"},
    {BYTES("v8-version,"), "a log of node --prof", "read it with `node --prof-process FILE`, or " FROM_NODE},
    {BYTES("{\"snapshot\":{\"meta\""), "a V8 heap snapshot", "record with: node --heap-prof SCRIPT"},
    {BYTES("DTiJ\1\0\0\0"), "a jitdump, which holds names but no samples",
     "open the perf.data that was recorded with it"},
    {BYTES("\x81rforpl\xff"), "LLVM's counters for coverage or PGO",
     "read it with: llvm-profdata show --all-functions FILE"},
    {BYTES("Ftrace!\0"), "one file of uftrace's data", "name the folder that holds it"},
    {BYTES("Microsoft C/C++ MSF"), "a PDB, which holds names but no samples", "open the trace, with --debug-dir FILE"},
    {BYTES("MDMP\x93\xa7"), "a Windows crash dump, which holds one moment and no samples",
     "record with: wpr -start CPU"},
    {BYTES("MZ\x90\0"), "a Windows program, not a profile", "record it with: wpr -start CPU"},
    {BYTES("MZx\0"), "a Windows program, not a profile", "record it with: wpr -start CPU"},
    {BYTES("\177ELF"), "a program, not a profile", RECORD_IT},
    {BYTES("#!/"), "a script, not a profile", "record it with: perfwalk record -- FILE"},
};

// Text that is near the start.
static const ForeignKind BY_HEADING[] = {
    {BYTES("\n# Event count (approx.):"), "the text of perf report", FROM_PERF},
    {BYTES("# Overhead  "), "the text of perf report", FROM_PERF},
    {BYTES("# Children      Self"), "the text of perf report", FROM_PERF},
    {BYTES("Source code & Disassembly of"), "the text of perf annotate", FROM_PERF},
    {BYTES("Performance counter stats for"), "the text of perf stat, which has no stacks", RECORD_IT},
    {BYTES("ncalls  tottime  percall"), "the text of Python's cProfile",
     "save it with `python -m cProfile -o out.prof SCRIPT`, and convert that with pyprof2calltree"},
    {BYTES("Flat profile:\n"), "the text of gprof, which has no stacks", RECORD_IT},
    {BYTES("Statistical profiling result from"), "the text of node --prof-process", FROM_NODE},
    {BYTES("Profile data file '"), "the text of callgrind_annotate", "open the callgrind.out file itself"},
    {BYTES("\ntime_unit: "), "a heap profile of massif", "read it with: ms_print FILE"},
    {BYTES("Full thread dump "), "a Java thread dump",
     "convert it with FlameGraph's: stackcollapse-jstack.pl FILE > stacks.folded"},
    {BYTES("Analysis of sampling "), "the text of macOS's sample",
     "convert it with FlameGraph's: stackcollapse-sample.awk FILE > stacks.folded"},
    {BYTES("<StackWindow"), "PerfView's XML", "in PerfView, save the view as .speedscope.json"},
    {BYTES("Copyright The async-profiler authors"), "a page of async-profiler",
     "record with: asprof -d 30 -o collapsed -f stacks.folded PID"},
};

static const ForeignKind CORE_DUMP = {.what = "a core dump, which holds one moment and no samples",
                                      .remedy =
                                          "see its stacks with: gdb -batch -ex 'thread apply all bt' PROGRAM FILE"};
static const ForeignKind CPROFILE = {.what = "a profile of Python's cProfile", .remedy = FROM_CPROFILE};
static const ForeignKind GO_TRACE = {.what = "an execution trace of Go",
                                     .remedy = "convert it with: go tool trace -pprof=sched FILE > waits.pb.gz"};
static const ForeignKind PERFETTO = {.what = "a Perfetto trace",
                                     .remedy = "convert it with Perfetto's: traceconv json FILE trace.json"};

static bool is_core_dump(Str head) {
    Cursor header = cursor_make(head.ptr, head.len);
    cursor_skip(&header, EI_DATA);
    header.big_endian = cursor_u8(&header) == ELFDATA2MSB;
    cursor_seek(&header, EI_NIDENT);
    return str_starts(head, ELFMAG) && cursor_u16(&header) == ET_CORE;
}

// Python's marshal: a dictionary whose first key is a tuple of three. The top bit of a type marks a shared object.
static bool is_cprofile(Str head) {
    return head.len > 3 && (head.ptr[0] & 0x7f) == '{' && ((head.ptr[1] & 0x7f) == ')' || head.ptr[1] == '(') &&
           head.ptr[2] == 3;
}

static const ForeignKind *find_kind(const Input *input) {
    Str head = str_slice(input_head(input), 0, HEADING_BYTES), name = str_from(input->name);
    if (is_core_dump(head))
        return &CORE_DUMP;
    if (is_cprofile(head))
        return &CPROFILE;
    if (str_starts(head, "go 1.") && str_contains(str_slice(head, 0, 16), " trace"))
        return &GO_TRACE;
    if (str_starts(head, "\n") && (str_ends(name, ".pftrace") || str_ends(name, ".perfetto-trace")))
        return &PERFETTO;
    for (size_t i = 0; i < COUNT_OF(BY_START); i++)
        if (str_equal(str_slice(head, 0, BY_START[i].sign.len), BY_START[i].sign))
            return &BY_START[i];
    for (size_t i = 0; i < COUNT_OF(BY_HEADING); i++)
        if (str_contains(head, BY_HEADING[i].sign.ptr))
            return &BY_HEADING[i];
    return NULL;
}

bool foreign_explain(const Input *input, Error *error) {
    const ForeignKind *kind = find_kind(input);
    if (!kind)
        return false;
    Str text = str_from(kind->remedy);
    size_t at = input->path ? str_find(text, " FILE") : STR_NOT_FOUND;
    StrBuf remedy = {0};
    strbuf_add(&remedy, str_slice(text, 0, at));
    if (at != STR_NOT_FOUND) {
        strbuf_add_char(&remedy, ' ');
        strbuf_add_shell_word(&remedy, input->path);
        strbuf_add(&remedy, str_skip(text, at + strlen(" FILE")));
    }
    error_set(error, strbuf_text(&remedy), "this is %s", kind->what);
    strbuf_free(&remedy);
    return true;
}
