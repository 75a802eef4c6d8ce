// The targets for what lies below a function: a binary's machine code and types, and the text of a disassembler.
#include "tests/fuzz/targets.h"

#include "core/model/builder.h"
#include "loaders/annotate/listing/wording.h"
#include "loaders/annotate/machine/objdump.h"
#include "loaders/annotate/types/type_profile.h"
#include "loaders/binaries/binaries.h"
#include "loaders/loader.h"

#include <elf.h>

enum {
    SAMPLES = 48,
    MOST_ANNOTATED = 2
};

static ElfSection find_code(const char *path) {
    ElfFile *file = elf_file_open(path);
    const ElfSection *text = file ? elf_file_section(file, ".text") : NULL;
    ElfSection found = text ? *text : (ElfSection){0};
    elf_file_close(file);
    return found;
}

// The samples are spread over the code, and each has a location of its own.
static Recording *record_samples(const char *path) {
    ElfSection code = find_code(path);
    Builder *builder = builder_new();
    builder_begin_source(builder, "input", "perf");
    builder_source(builder)->platform = PLATFORM_LINUX;
    EventId event = builder_event(builder, STR("cpu-clock"), UNIT_SAMPLES, EVENT_TIMER);
    Module module = {.kind = MODULE_ELF, .path = builder_string(builder, str_from(path))};
    Location location = {.module = builder_module(builder, &module)};
    for (uint64_t i = 0; i < SAMPLES; i++) {
        location.address = code.offset + i * (code.size / SAMPLES + 1);
        location.flags = LOCATION_HAS_ADDRESS | (i % 2 ? LOCATION_EXACT_IP : 0);
        StackId stack = builder_stack(builder, NO_ID, builder_location(builder, &location));
        builder_sample(builder, event, &(Sample){.stack = stack, .thread = NO_ID, .weight = 1});
    }
    Error error;
    return builder_finish(builder, &error);
}

static void word_listing(const Annotation *annotation, Show show, Room room) {
    Listing listing = listing_make(annotation, listing_possible(annotation, show));
    RowWords words = {0};
    for (size_t i = 0; i < listing.count; i++)
        wording_row(annotation, &listing.items[i], room, &words);
    row_words_free(&words);
    vec_free(&listing);
}

static void annotate(Analysis *analysis, FunctionId function) {
    Annotation *annotation = annotation_make(analysis, &(Subject){.function = function}, NULL);
    double lines = 0;
    for (size_t i = 0; i < annotation->lines.count; i++)
        lines += heat_total(annotation->lines.items[i].heat);
    target_require(lines == analysis->main.functions[function].total, "the lines do not add up to their function");
    word_listing(annotation, SHOW_SOURCE, (Room){60, false});
    word_listing(annotation, SHOW_BOTH, (Room){0, true});
    annotation_free(annotation);
}

static void rank_types(Analysis *analysis) {
    TypeProfile *profile = type_profile_make(analysis, NULL);
    double sum = profile->typed;
    for (size_t i = 0; i < UNTYPED_COUNT; i++)
        sum += profile->untyped[i].weight;
    target_require(sum == SAMPLES, "typed and untyped costs do not add up to the total");
    type_profile_free(profile);
}

// Which functions are annotated goes by the input's length, so that a run stays short and can be repeated.
static void drill_down(Profile *profile, size_t chance) {
    Error error;
    Query query = query_default();
    query_choose_event(&query, profile->recording);
    Analysis *analysis = analysis_run(profile, &query, NULL, NULL, &error);
    rank_types(analysis);
    const Symbols *symbols = analysis_symbols(analysis);
    for (size_t i = 0; i < MOST_ANNOTATED; i++) {
        FrameRun run = symbols->runs[(chance + i * SAMPLES / MOST_ANNOTATED) % SAMPLES];
        annotate(analysis, symbols->frames.items[run.first + (i ? run.count - 1 : 0)].function);
    }
    analysis_release(analysis);
}

void target_code(Str bytes) {
    char *path = target_write_file("app", bytes);
    SearchPaths paths = {0};
    Recording *recording = record_samples(path);
    Binaries *binaries = binaries_new(&paths);
    Profile *profile = profile_new(recording, resolve_symbols(recording, binaries, (Detail){.inlines = true}, NULL));
    drill_down(profile, bytes.len);
    profile_release(profile);
    binaries_free(binaries);
    recording_release(recording);
    remove(path);
    free(path);
}

static void take_instruction(void *context, const Instruction *instruction, __attribute__((unused)) Str text) {
    AddressRange *left = context;
    target_require(instruction->length && address_range_holds(*left, instruction->address) &&
                       instruction->length <= left->end - instruction->address,
                   "an instruction overlaps another, or lies outside the code");
    left->start = instruction->address + instruction->length;
}

void target_objdump(Str bytes) {
    AddressRange left = {0x1000, 0x2000};
    objdump_parse(bytes.len % 2 ? EM_AARCH64 : EM_X86_64, bytes, left, take_instruction, &left);
}
