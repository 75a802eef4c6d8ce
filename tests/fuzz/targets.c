#include "tests/fuzz/targets.h"

#include "core/base/utf8.h"
#include "core/model/names.h"
#include "core/query/timeline.h"
#include "core/report/reports.h"
#include "loaders/binaries/binaries.h"
#include "loaders/binaries/elf/demangle.h"
#include "loaders/formats/formats.h"
#include "loaders/loader.h"
#include "loaders/output.h"

#include <ftw.h>
#include <math.h>
#include <sys/stat.h>

static char directory[512];

void target_require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "target: %s\n", what);
        abort();
    }
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
                        __attribute__((unused)) int kind, __attribute__((unused)) struct FTW *place) {
    return remove(path);
}

static void remove_directory(void) {
    nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *target_directory(void) {
    if (!directory[0]) {
        const char *base = getenv("TMPDIR");
        snprintf(directory, sizeof directory, "%s/perfwalk-fuzz-XXXXXX", base ? base : "/tmp");
        target_require(mkdtemp(directory), "cannot make a directory");
        atexit(remove_directory);
    }
    return directory;
}

char *target_write_file(const char *path, Str bytes) {
    char *whole = memory_printf("%s/%s", target_directory(), path);
    for (char *slash = whole + strlen(directory) + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(whole, 0700);
    }
    remove(whole);
    FILE *file = fopen(whole, "w");
    target_require(file && fwrite(bytes.len ? bytes.ptr : "", 1, bytes.len, file) == bytes.len && fclose(file) == 0,
                   "cannot write a file");
    return whole;
}

static void check_sums(const Analysis *analysis) {
    double sum = 0;
    for (FunctionId id = 0; id < analysis_symbols(analysis)->functions.count; id++)
        sum += analysis->main.functions[id].self;
    target_require(fabs(sum - analysis_selected(analysis)) <= 1e-6 * sum, "self costs do not add up to the total");
}

static void print_everything(Analysis *analysis, bool as_json) {
    char *text = NULL;
    size_t length = 0;
    Printer printer = {.out = open_memstream(&text, &length), .width = 80, .json = as_json, .limit = 200};
    report_info(&printer, analysis_recording(analysis));
    Evidence evidence =
        evidence_gather(analysis->profile, &analysis->query, true, (Evidence){analysis, NULL}, NULL, &(Error){0});
    Findings findings = evidence.work ? findings_rank(evidence, (LineReader){0}, (SideReader){0}) : (Findings){0};
    report_hot(&printer, analysis, as_json ? OUTLINE_BOTTOM_UP : OUTLINE_TOP_DOWN, &findings);
    findings_free(&findings);
    report_tree(&printer, analysis, OUTLINE_TOP_DOWN, 0);
    report_top(&printer, analysis);
    report_symbols(&printer, analysis);
    if (analysis_is_diff(analysis))
        report_diff(&printer, analysis, (SideReader){0});
    fclose(printer.out);
    for (Str rest = {text, length}; rest.len;) {
        uint32_t character = utf8_next(&rest);
        target_require(character == '\n' || utf8_printable(character), "a report holds a control character");
    }
    free(text);
}

// What is left to chance goes by the input's length, so that a run stays short and can be repeated.
static void use_profile(Profile *profile, size_t chance) {
    Error error;
    Query query = query_default();
    query_choose_event(&query, profile->recording);
    query.lines = true;
    query.libraries = (LibraryMode)(chance / 8 % (LIBRARIES_HIDE + 1));
    Analysis *analysis = analysis_run(profile, &query, NULL, NULL, &error);
    if (!analysis)
        return;
    check_sums(analysis);
    print_everything(analysis, chance % 2);
    Timeline timeline;
    timeline_build(&timeline, analysis, 0, UINT64_MAX, 40, NULL);
    timeline_free(&timeline);
    static const char *const writers[] = {"folded", "pprof", "speedscope", "svg"};
    OutputRules rules = {.format = writers[chance / 2 % COUNT_OF(writers)]};
    output_export(&(Output){0}, analysis, "/dev/null", &rules, NULL, &error);
    analysis_release(analysis);
}

static void load_with(const Format *format, const Input *input) {
    Error error;
    // Nothing of this machine is read, so that a run is quick and can be repeated elsewhere.
    LoadOptions options = {.paths = {.sysroot = (char *)target_directory(), .kallsyms = "/dev/null"}};
    Load load = {input, &options, binaries_new(&options.paths), builder_new(), NULL};
    builder_begin_source(load.builder, input->name, format->name);
    bool loaded = format->load(&load, &error);
    Recording *recording = builder_finish(load.builder, &error);
    if (loaded && recording && recording->events.count) {
        Profile *profile =
            profile_new(recording, resolve_symbols(recording, load.binaries, (Detail){true, true}, NULL));
        use_profile(profile, input->size);
        profile_release(profile);
    }
    recording_release(recording);
    binaries_free(load.binaries);
}

static void open_path(const char *path) {
    Error error;
    Input *input = input_open(path, NULL, &error);
    const Format *format = input ? formats_recognise(input) : NULL;
    if (format)
        load_with(format, input);
    input_close(input);
}

// Unpacking, recoding and recognition.
static void target_input(Str bytes) {
    char *path = target_write_file("input", bytes);
    open_path(path);
    free(path);
}

static void target_cargo_target(Str bytes) {
    free(target_write_file("target/debug/.fingerprint/app-0123456789abcdef/output-lib-app", bytes));
    free(target_write_file("target/debug/.fingerprint/app-0123456789abcdef/lib-app.json", bytes));
    free(target_write_file("target/debug/deps/app-0123456789abcdef.d", bytes));
    char *path = memory_printf("%s/target", target_directory());
    open_path(path);
    free(path);
}

static void target_names(Str bytes) {
    StrBuf name = {0}, shortened = {0};
    demangle(&name, bytes);
    size_t width = bytes.len % 61;
    name_shorten(&shortened, strbuf_str(&name), width, bytes.len % 2);
    target_require(utf8_width(strbuf_str(&shortened)) <= width, "a name is wider than its column");
    strbuf_free(&name);
    strbuf_free(&shortened);
}

static const struct {
    const char *name;
    void (*run)(Str bytes);
} others[] = {{"input", target_input},     {"names", target_names},     {"elf", target_elf},
              {"pdb", target_pdb},         {"pe", target_pe},           {"kallsyms", target_kallsyms},
              {"jit-map", target_jit_map}, {"jitdump", target_jitdump}, {"code", target_code},
              {"objdump", target_objdump}};

const char *target_name(size_t index) {
    if (index < COUNT_OF(others))
        return others[index].name;
    const Format *format = formats_at(index - COUNT_OF(others));
    return format ? format->name : NULL;
}

void target_run(const char *name, Str bytes) {
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (strcmp(name, others[i].name) == 0) {
            others[i].run(bytes);
            return;
        }
    }
    const Format *format = formats_find(name);
    target_require(format, "there is no such target");
    if (strcmp(name, "cargo-target") == 0) {
        target_cargo_target(bytes);
    } else if (format && bytes.len) {
        Input *input = input_from_memory("input", bytes.ptr, bytes.len);
        format->sniff(input);
        load_with(format, input);
        input_close(input);
    }
}
