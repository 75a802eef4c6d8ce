// A recording with every kind of mark and column must read the same from its snapshot, and from the one that version 1
// wrote.
#include "tests/support/unit.h"

#include "core/model/builder.h"
#include "loaders/formats/common/format.h"

#include <inttypes.h>

#define VERSION_1 "tests/fixtures/snapshots/version-1.pb.gz"
#define FLAGS_OF_AN_ADDRESS (LOCATION_HAS_ADDRESS | LOCATION_RETURN | LOCATION_EXACT_IP)
#define START_TIME 5000000000u

extern const Format pprof_format;

static StrId text(Builder *builder, const char *value) {
    return builder_string(builder, str_from(value));
}

static StackId push(Builder *builder, StackId parent, const char *name, Location location) {
    location.name = text(builder, name);
    return builder_stack(builder, parent, builder_location(builder, &location));
}

static void describe_source(Builder *builder) {
    builder_begin_source(builder, "rich.data", "perf");
    Source *source = builder_source(builder);
    source->platform = PLATFORM_LINUX;
    source->host = text(builder, "example");
    source->kernel_release = text(builder, "6.1.0");
    source->architecture = text(builder, "x86_64");
    source->recorded_at = 1700000000;
    source->lost_records = 3;
    builder_fact(builder, "Command", "app --name \"quoted\"");
    builder_note(builder, "Two records were skipped.\n\x1b[31m");
}

// The first location is the one that make_original gives inline frames.
static void add_native_samples(Builder *builder) {
    Module program = {.kind = MODULE_ELF, .flags = MODULE_DELETED | MODULE_32_BIT, .inode = 9, .inode_generation = 2};
    program.path = text(builder, "/nowhere/app");
    program.build_id = (BuildId){{0xab, 0xcd, 1, 2, 3, 4, 5, 6}, 8};
    Module kernel = {.kind = MODULE_KERNEL, .path = text(builder, "[kernel.kallsyms]"), .base = 0xffffffff81000000};
    kernel.base_symbol = text(builder, "_text");
    ModuleId app = builder_module(builder, &program), vmlinux = builder_module(builder, &kernel);
    uint16_t caller = LOCATION_HAS_ADDRESS | LOCATION_RETURN;

    StackId outer = push(builder, NO_ID, "", (Location){0x1233, app, .flags = caller | FRAME_JOINED});
    StackId gap = push(builder, outer, "fn@0x2000", (Location){0x2010, app, .flags = caller, .cause = CAUSE_STRIPPED});
    StackId system = push(builder, gap, "do_read",
                          (Location){0xffffffff81000040, vmlinux, .flags = LOCATION_HAS_ADDRESS | LOCATION_EXACT_IP});
    StackId broken = push(builder, builder_broken_root(builder, CAUSE_NO_FRAME_POINTERS, app), "maybe",
                          (Location){0, app, .flags = LOCATION_HAS_ADDRESS, .cause = CAUSE_UNVERIFIED_BINARY});
    Diagnosis diagnosis = {CAUSE_STRIPPED, app, .likely = true, .rerecord = true,
                           .reason = text(builder, "It is stripped.")};
    diagnosis.fix = text(builder, "Build it again:\n  make");
    diagnosis.evidence = text(builder, "/nowhere/app: no symbols");
    builder_diagnosis(builder, &diagnosis);

    ThreadId first = builder_thread(builder, 10, 10, STR("app"), STR("app"));
    ThreadId idle = builder_thread(builder, 0, 0, STR(""), STR(""));
    EventId cycles =
        builder_event(builder, STR("cycles"), UNIT_EVENTS, EVENT_HAS_TIME | EVENT_KNOWS_ROOTS | EVENT_TIMER);
    builder_event_row(builder, cycles)->lost_samples = 7;
    builder_sample(builder, cycles, &(Sample){system, first, 1000, START_TIME, .access = {UINT64_MAX - 8, 0x42, 30}});
    builder_sample(builder, cycles, &(Sample){outer, first, 2000, START_TIME + 1000, .merged = 4});
    builder_sample(builder, cycles, &(Sample){broken, idle, 300, .time = START_TIME + 2001});
    builder_sample(builder, cycles, &(Sample){NO_ID, NO_ID, 40, .time = START_TIME + 3000});
    builder_event(builder, STR("cycles"), UNIT_SAMPLES, EVENT_EXACT_IP);
}

static void add_measured_samples(Builder *builder) {
    Module image = {.kind = MODULE_PE, .path = text(builder, "C:\\app\\tool.exe"), .image_size = 4096, .link_time = 77};
    image.pdb = (PdbIdentity){{1, 2, 3, [15] = 0xff}, 2, text(builder, "tool.pdb")};
    ModuleId tool = builder_module(builder, &image);
    ModuleId jit = builder_module(builder, &(Module){.kind = MODULE_JIT, .name = text(builder, "[jit]"), .pid = 10});

    StackId crate = push(builder, NO_ID, "serde", (Location){.module = NO_ID, .flags = FRAME_LABEL | FRAME_INFERRED});
    StackId pass =
        push(builder, crate, "typeck", (Location){.module = NO_ID, .remark = text(builder, "Checks types.")});
    StackId beside = push(builder, crate, "LLVM", (Location){.module = NO_ID, .flags = FRAME_PARALLEL});
    StackId hidden = push(builder, crate, "[External Code]", (Location){.module = jit, .flags = FRAME_HIDDEN});
    StackId rva =
        push(builder, hidden, "", (Location){0x1010, tool, .flags = LOCATION_HAS_ADDRESS, .cause = CAUSE_PDB_MISSING});

    ThreadId nameless = builder_thread(builder, NO_ID, NO_ID, STR(""), STR(""));
    EventId time = builder_event_measuring(builder, MEASURE_BUILD_TIME, STR("time"), UNIT_NANOSECONDS,
                                           EVENT_HAS_TIME | EVENT_SPANS | EVENT_MEASURED);
    builder_sample(builder, time, &(Sample){pass, nameless, 0, START_TIME + 5, .calls = 3});
    builder_sample(builder, time, &(Sample){pass, nameless, 0.125, START_TIME + 6, .memory = 1u << 30});
    builder_sample(builder, time, &(Sample){beside, nameless, 500, .time = START_TIME + 7});
    builder_sample(builder, time, &(Sample){rva, nameless, 1e20, .time = START_TIME + 8});
}

static Profile *make_original(void) {
    Builder *builder = builder_new();
    describe_source(builder);
    add_native_samples(builder);
    add_measured_samples(builder);
    Recording *recording = builder_finish(builder, &(Error){0});
    Symbols *symbols = symbols_new(recording);
    NamedFrame inlined[] = {{STR("main"), STR("main.rs"), .line = 12},
                            {STR("<T as Run>::run"), STR("run.rs"), .line = 34}};
    symbols_set(symbols, recording, 0, inlined, COUNT_OF(inlined), CAUSE_NONE);
    symbols_complete(symbols, recording);
    Profile *profile = profile_new(recording, symbols);
    recording_release(recording);
    return profile;
}

static void list_module(const Recording *recording, const Module *module, StrBuf *out) {
    char hex[BUILD_ID_HEX_SIZE];
    build_id_to_hex(&module->build_id, hex);
    strbuf_printf(out, " in %u %u %s %s %s %s %" PRIx64 " %" PRIu64 " %" PRIu64 " %u %u %u", module->kind,
                  module->flags, recording_text(recording, module->path), recording_text(recording, module->name), hex,
                  recording_text(recording, module->base_symbol), module->base, module->inode, module->inode_generation,
                  module->pid, module->image_size, module->link_time);
    strbuf_printf(out, " pdb %s %u %" PRIx64, recording_text(recording, module->pdb.name), module->pdb.age,
                  hash_bytes(module->pdb.guid, sizeof module->pdb.guid));
}

static void list_frame(const Profile *profile, const Location *location, Frame frame, StrBuf *out) {
    const Symbols *symbols = profile->symbols;
    const Function *function = symbols_function(symbols, frame.function);
    strbuf_printf(out, "  %s %s:%u kind %u flags %x %s %s at %" PRIx64, symbols_name(symbols, frame.function),
                  symbols_text(symbols, frame.file), frame.line, function->kind,
                  frame.flags | (location->flags & FLAGS_OF_AN_ADDRESS),
                  function->cause ? cause_id(function->cause) : "", symbols_text(symbols, function->remark),
                  location->address);
    if (location->module != NO_ID)
        list_module(profile->recording, &profile->recording->modules.items[location->module], out);
    if (function->diagnosis != NO_ID) {
        const Diagnosis *diagnosis = &symbols->diagnoses.items[function->diagnosis];
        strbuf_printf(out, " %d %d %s %s %s", diagnosis->likely, diagnosis->rerecord,
                      symbols_text(symbols, diagnosis->reason), symbols_text(symbols, diagnosis->fix),
                      symbols_text(symbols, diagnosis->evidence));
    }
    strbuf_add_char(out, '\n');
}

static uint64_t column(const uint64_t *values, size_t row) {
    return values ? values[row] : 0;
}

static void list_sample(const Profile *profile, const Event *event, size_t row, StrBuf *out) {
    const Recording *recording = profile->recording;
    MemoryAccess access = event->access ? event->access[row] : (MemoryAccess){0};
    strbuf_printf(out, " %a at %" PRIu64 ": %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIx64 " %" PRIx64 " %u\n",
                  event->weights[row], column(event->time, row), column(event->merged, row), column(event->calls, row),
                  column(event->memory, row), access.address, access.source, access.latency);
    if (event->thread[row] != NO_ID) {
        const Thread *thread = &recording->threads.items[event->thread[row]];
        strbuf_printf(out, " on %u %u %s/%s\n", thread->pid, thread->tid, recording_text(recording, thread->process),
                      recording_text(recording, thread->name));
    }
    for (StackId stack = event->stack[row]; stack != NO_ID; stack = recording->stacks.items[stack].parent) {
        LocationId location = recording->stacks.items[stack].location;
        FrameRun run = profile->symbols->runs[location];
        for (uint32_t i = run.count; i > 0; i--)
            list_frame(profile, &recording->locations.items[location],
                       profile->symbols->frames.items[run.first + i - 1], out);
    }
}

// All that a profile says, without its ids.
static char *list_profile(const Profile *profile) {
    const Recording *recording = profile->recording;
    const Source *source = recording->sources.items;
    StrBuf out = {0};
    strbuf_printf(&out, "%u %s %s %s %" PRId64 " %" PRIu64 " %" PRIu64 "\n", source->platform,
                  recording_text(recording, source->host), recording_text(recording, source->kernel_release),
                  recording_text(recording, source->architecture), source->recorded_at, source->lost_records,
                  source->time_origin);
    for (size_t i = 0; i < recording->facts.count; i++)
        strbuf_printf(&out, "%s: %s\n", recording_text(recording, recording->facts.items[i].label),
                      recording_text(recording, recording->facts.items[i].value));
    for (size_t i = 0; i < recording->notes.count; i++)
        strbuf_printf(&out, "%s\n", recording_text(recording, recording->notes.items[i]));
    for (size_t i = 0; i < recording->events.count; i++) {
        const Event *event = &recording->events.items[i];
        strbuf_printf(&out, "%s %u %u %x %a %" PRIu64 " %" PRIu64 "\n", recording_text(recording, event->name),
                      event->unit, event->measure, event->flags & ~(uint32_t)EVENT_PREFERRED, event->weight,
                      event->samples, event->lost_samples);
        for (size_t row = 0; row < event->count; row++)
            list_sample(profile, event, row, &out);
    }
    return strbuf_take(&out);
}

static Profile *load_snapshot(const char *path) {
    Error error = {0};
    Input *input = input_open(path, NULL, &error);
    assert_non_null(input);
    static const LoadOptions options;
    Load load = {.input = input, .options = &options, .builder = builder_new()};
    builder_begin_source(load.builder, path, "pprof");
    assert_int_equal(pprof_format.sniff(input), SNIFF_LIKELY);
    assert_true(pprof_format.load(&load, &error));
    input_close(input);
    Recording *recording = builder_finish(load.builder, &error);
    Symbols *symbols = symbols_new(recording);
    symbols_complete(symbols, recording);
    Profile *profile = profile_new(recording, symbols);
    recording_release(recording);
    return profile;
}

static void assert_reads_as(const char *path, const Profile *original) {
    Profile *reopened = load_snapshot(path);
    char *expected = list_profile(original), *found = list_profile(reopened);
    assert_string_equal(found, expected);
    assert_int_equal(recording_busiest_event(reopened->recording), 0);
    free(expected);
    free(found);
    profile_release(reopened);
}

TEST(a_snapshot_keeps_everything) {
    Profile *original = make_original();
    Query query = query_default();
    query.event = 0;
    Error error = {0};
    Analysis *analysis = analysis_run(original, &query, NULL, NULL, &error);
    FILE *file = tmpfile();
    assert_non_null(file);
    assert_true(pprof_format.write(analysis, file, NULL, &error));
    assert_int_equal(fflush(file), 0);
    char *path = memory_printf("/proc/self/fd/%d", fileno(file));
    assert_reads_as(path, original);
    free(path);
    fclose(file);
    analysis_release(analysis);
    profile_release(original);
}

TEST(version_1_still_opens) {
    Profile *original = make_original();
    assert_reads_as(VERSION_1, original);
    profile_release(original);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_snapshot_keeps_everything),
                                       cmocka_unit_test(version_1_still_opens)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
