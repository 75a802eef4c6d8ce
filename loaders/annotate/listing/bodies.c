#include "loaders/annotate/listing/bodies.h"

#include "loaders/annotate/types/skid.h"

enum {
    MOST_BODIES = 200 // A small function can be inlined into thousands.
};

typedef struct {
    uint32_t hit;
    uint64_t address;
} Placed;

// A function of a binary that is, or holds, the annotated one.
typedef struct {
    ModuleId module;
    uint64_t entry, address;
    bool inlined;
    double weight;
    VEC(Placed) hits;

    Routine routine;
    size_t first_run; // In the frames of its module.
} Host;

typedef VEC(Host) Hosts;

typedef struct {
    Annotator *annotator;
    const Host *host;
    const DebugFrames *frames;
    DataAccess *accesses;
    uint32_t *shown_as; // For each of the routine's instructions, the annotation's or NO_ID.
} Copying;

static const Analysis *analysis_of(const Annotator *annotator) {
    return annotator->annotation->analysis;
}

static const char *module_name(const Annotator *annotator, ModuleId module) {
    const Recording *recording = annotator->images.recording;
    return recording_text(recording, recording->modules.items[module].name);
}

static bool locate(Annotator *annotator, LocationId id, ModuleId *module, uint64_t *address) {
    const Location *location = &annotator->images.recording->locations.items[id];
    if (location->module == NO_ID || !(location->flags & LOCATION_HAS_ADDRESS)) {
        annotator_note(annotator, "No assembly: the input has no addresses in a binary. Open the recording itself.");
        return false;
    }
    Image *image = images_get(&annotator->images, *module = location->module);
    if (!image_obstacle(image) && image_address(image, location->address, address))
        return true;
    annotator_note(annotator, "No assembly from %s: %s.", module_name(annotator, *module),
                   image_obstacle(image) ? image_obstacle(image) : "the address lies outside its file");
    return false;
}

static Host *host_at(Annotator *annotator, Hosts *hosts, IdMap *index, ModuleId module, uint64_t address) {
    AddressRanges parts = {0};
    uint64_t entry = address;
    image_function(images_get(&annotator->images, module), address, &entry, &parts);
    vec_free(&parts);
    uint32_t id = idmap_intern(index, hash_mix(hash_u64(entry), module), (uint32_t)hosts->count);
    if (id == hosts->count)
        vec_push(hosts, (Host){.module = module, .entry = entry, .address = address, .inlined = true});
    return &hosts->items[id];
}

static void add_host_without_samples(Annotator *annotator, const Subject *subject, Hosts *hosts, IdMap *index) {
    ModuleId module = subject->module;
    uint64_t address = subject->address;
    bool inlined = false;
    if (subject->function != NO_ID) {
        const Symbols *symbols = analysis_symbols(analysis_of(annotator));
        LocationId example = symbols_function(symbols, subject->function)->example;
        if (example == NO_ID || !locate(annotator, example, &module, &address))
            return;
        inlined = symbols->frames.items[symbols->runs[example].first].function != subject->function;
    }
    host_at(annotator, hosts, index, module, address)->inlined = inlined;
}

static int compare_hosts(const void *left, const void *right) {
    const Host *a = left, *b = right;
    if (a->weight != b->weight)
        return COMPARE(b->weight, a->weight);
    return a->module != b->module ? COMPARE(a->module, b->module) : COMPARE(a->entry, b->entry);
}

static Hosts find_hosts(Annotator *annotator, const Subject *subject) {
    Hosts hosts = {0};
    IdMap index = {0};
    for (uint32_t id = 0; id < annotator->hits.count && !progress_cancelled(annotator->progress); id++) {
        const Hit *hit = &annotator->hits.items[id];
        ModuleId module;
        uint64_t address;
        if (!locate(annotator, hit->location, &module, &address))
            continue;
        Host *host = host_at(annotator, &hosts, &index, module, address);
        host->weight += hit->weight;
        host->inlined = host->inlined && hit->level;
        vec_push(&host->hits, (Placed){id, address});
    }
    if (!annotator->hits.count)
        add_host_without_samples(annotator, subject, &hosts, &index);
    idmap_free(&index);
    vec_sort(&hosts, compare_hosts);
    return hosts;
}

// Which of an instruction's frames is the annotated function's, or NO_ID. As for samples, the innermost counts.
static uint32_t own_level(const Copying *copying, DebugRun run) {
    const Annotation *annotation = copying->annotator->annotation;
    for (uint32_t level = annotation->analysis->query.inlines ? run.count : 0; level-- > 1;)
        if (str_is(copying->frames->frames.items[run.first + level].name, annotation->name))
            return level;
    return copying->host->inlined ? NO_ID : 0;
}

static void copy_lines(const Copying *copying, DebugRun run, uint32_t level, CodeInstruction *out) {
    Annotator *annotator = copying->annotator;
    const NamedFrame none = {0}, *own = run.count ? &copying->frames->frames.items[run.first + level] : &none;
    out->line = annotator_line(annotator, copying->host->module, own->file, own->line);
    annotator->annotation->lines.items[out->line].is_own = true;
    out->inlined_count = run.count ? run.count - level - 1 : 0;
    Inlining *inlined = arena_alloc(&annotator->annotation->arena, out->inlined_count, sizeof *inlined);
    for (uint32_t i = 0; i < out->inlined_count; i++) {
        const NamedFrame *frame = &own[i + 1];
        const CodeInstruction *before = annotator->annotation->instructions.count ? out - 1 : NULL;
        bool repeats = before && i < before->inlined_count && str_is(frame->name, before->inlined[i].name);
        inlined[i] = (Inlining){repeats ? before->inlined[i].name : annotator_keep(annotator, frame->name),
                                annotator_line(annotator, copying->host->module, frame->file, frame->line)};
    }
    out->inlined = inlined;
}

static CodeData copy_data(const Copying *copying, uint32_t index) {
    Annotator *annotator = copying->annotator;
    const DataAccess *access = &copying->accesses[index];
    bool typed = access->reason == UNTYPED_NONE;
    return (CodeData){
        .reason = access->reason,
        .type = annotator_keep(annotator, str_from(typed ? types_get(&annotator->types, access->type)->name : "")),
        .field = annotator_keep(annotator, str_from(typed ? access->field : "")),
        .variable = annotator_keep(annotator, str_from(typed ? access->variable : "")),
        .offset = access->offset,
        .writes = copying->host->routine.instructions.items[index].memory.writes};
}

static void copy_texts(const Copying *copying, uint32_t index, CodeInstruction *out) {
    Annotator *annotator = copying->annotator;
    const Routine *routine = &copying->host->routine;
    StrBuf text = {0};
    routine_add_text(routine, index, &text);
    out->text = annotator_keep(annotator, strbuf_str(&text));
    strbuf_truncate(&text, 0);
    routine_add_reference(routine, &routine->instructions.items[index], &text);
    out->reference = annotator_keep(annotator, strbuf_str(&text));
    if (out->target)
        out->callee = symbols_find(analysis_symbols(analysis_of(annotator)), FUNCTION_CODE, strbuf_str(&text),
                                   str_from(module_name(annotator, copying->host->module)), CAUSE_NONE);
    strbuf_free(&text);
}

static void copy_instruction(const Copying *copying, uint32_t index, DebugRun run, uint32_t level) {
    Annotation *annotation = copying->annotator->annotation;
    const Instruction *instruction = &copying->host->routine.instructions.items[index];
    bool follows = index && copying->shown_as[index - 1] != NO_ID &&
                   instruction[-1].address + instruction[-1].length == instruction->address;
    vec_reserve(&annotation->instructions, annotation->instructions.count + 1);
    CodeInstruction *out = &annotation->instructions.items[annotation->instructions.count];
    *out = (CodeInstruction){.address = instruction->address,
                             .target = routine_target(&copying->host->routine, instruction),
                             .flow = instruction->flow,
                             .body = (uint32_t)annotation->bodies.count,
                             .after_gap = !follows,
                             .jumps_to = NO_ID,
                             .callee = NO_ID,
                             .about = NO_ID,
                             .data = copy_data(copying, index)};
    copy_texts(copying, index, out);
    copy_lines(copying, run, level, out);
    copying->shown_as[index] = (uint32_t)annotation->instructions.count++;
}

static void link_jumps(const Copying *copying) {
    const Instructions *instructions = &copying->host->routine.instructions;
    for (size_t i = 0; i < instructions->count; i++) {
        const Instruction *instruction = &instructions->items[i];
        uint32_t target = instruction->flow == FLOW_CALL ? NO_ID : instructions_find(instructions, instruction->target);
        if (copying->shown_as[i] != NO_ID && instruction->target && target != NO_ID)
            copying->annotator->annotation->instructions.items[copying->shown_as[i]].jumps_to =
                copying->shown_as[target];
    }
}

static void credit_data(const Copying *copying, Skid *skid, uint32_t sampled, const Hit *hit) {
    Annotation *annotation = copying->annotator->annotation;
    Credit credit = skid_credit(skid, annotation->analysis, hit, sampled);
    CodeInstruction *instruction = &annotation->instructions.items[copying->shown_as[sampled]];
    instruction->credited = credit.reason;
    instruction->about = credit.instruction == NO_ID ? NO_ID : copying->shown_as[credit.instruction];
    if (instruction->about == NO_ID || !untyped_is_access(credit.reason))
        return;
    annotation->instructions.items[instruction->about].data.weight += hit->weight;
    annotation->estimated = annotation->estimated || !credit.exact;
}

static void add_hit(const Copying *copying, Skid *skid, Placed placed) {
    Annotator *annotator = copying->annotator;
    const Hit *hit = &annotator->hits.items[placed.hit];
    uint32_t sampled = instructions_find(&copying->host->routine.instructions, placed.address);
    if (sampled == NO_ID || copying->shown_as[sampled] == NO_ID) {
        annotator_note(annotator, "Some samples lie outside the instructions that are shown.");
        return;
    }
    annotator->instruction_of_hit[placed.hit] = copying->shown_as[sampled];
    CodeInstruction *instruction = &annotator->annotation->instructions.items[copying->shown_as[sampled]];
    if (hit->callee == NO_ID) {
        instruction->heat.self += hit->weight;
        memory_cost_add(&instruction->memory, &hit->memory);
        credit_data(copying, skid, sampled, hit);
        return;
    }
    instruction->heat.calls += hit->weight;
    // An interrupt or a fault enters the kernel at the start of any instruction. A call's place lies within it.
    bool is_its_callee =
        instruction->flow == FLOW_NEXT ? !instruction->data.type[0] : placed.address != instruction->address;
    if (is_its_callee && hit->weight > instruction->callee_weight) {
        instruction->callee = hit->callee;
        instruction->callee_weight = hit->weight;
    }
}

// The samples of the code around an inlined function, and of other call paths, are evidence too.
static void add_hits(const Copying *copying, const Hits *everywhere) {
    const Host *host = copying->host;
    Skid skid = skid_make(&host->routine, copying->accesses);
    for (size_t i = 0; i < everywhere->count; i++) {
        const Hit *hit = &everywhere->items[i];
        const Location *location = &copying->annotator->images.recording->locations.items[hit->location];
        uint64_t address;
        if (location->module == host->module && location->flags & LOCATION_HAS_ADDRESS &&
            image_address(host->routine.image, location->address, &address))
            skid_count(&skid, address, hit->samples);
    }
    for (size_t i = 0; i < host->hits.count; i++)
        add_hit(copying, &skid, host->hits.items[i]);
    skid_free(&skid);
}

static const char *host_name(Annotator *annotator, const Host *host) {
    StrBuf name = {0};
    uint64_t start;
    if (!image_name(host->routine.image, host->entry, &name, &start))
        strbuf_printf(&name, "fn@0x%llx", (unsigned long long)host->entry);
    const char *kept = annotator_keep(annotator, strbuf_str(&name));
    strbuf_free(&name);
    return kept;
}

static void add_body(Annotator *annotator, const Host *host, const DebugFrames *frames, const Hits *everywhere) {
    Annotation *annotation = annotator->annotation;
    size_t count = host->routine.instructions.count;
    Copying copying = {annotator, host, frames, tracker_run(&host->routine, &annotator->types, annotator->progress),
                       ids_new(count)};
    CodeBody body = {host_name(annotator, host),
                     host->module,
                     host->entry,
                     host->inlined,
                     host->weight,
                     (uint32_t)annotation->instructions.count,
                     0};
    for (uint32_t i = 0; i < count; i++) {
        DebugRun run = frames->runs[host->first_run + i];
        uint32_t level = own_level(&copying, run);
        if (level != NO_ID)
            copy_instruction(&copying, i, run, level);
    }
    link_jumps(&copying);
    add_hits(&copying, everywhere);
    body.count = (uint32_t)annotation->instructions.count - body.first;
    vec_push(&annotation->bodies, body);
    free(copying.accesses);
    free(copying.shown_as);
}

static void load_routine(Annotator *annotator, Host *host) {
    Image *image = images_get(&annotator->images, host->module);
    StrBuf why = {0};
    if (!routine_load(&host->routine, image, host->address, annotator->progress, &why))
        annotator_note(annotator, "No assembly from %s: %s.", module_name(annotator, host->module), strbuf_text(&why));
    else if (!image_is_verified(image))
        annotator_note(annotator, "%s may have changed since the recording, and its code with it.", image_path(image));
    strbuf_free(&why);
}

// The lines of all a module's hosts are looked up at once.
static DebugFrames look_up_lines(Annotator *annotator, Hosts *hosts, ModuleId module, Arena *arena) {
    VEC(uint64_t) addresses = {0};
    for (size_t i = 0; i < hosts->count; i++) {
        Host *host = &hosts->items[i];
        if (host->module != module)
            continue;
        host->first_run = addresses.count;
        for (size_t at = 0; at < host->routine.instructions.count; at++)
            vec_push(&addresses, host->routine.instructions.items[at].address);
    }
    DebugFrames frames = image_frames(images_get(&annotator->images, module), addresses.items, addresses.count, arena);
    vec_free(&addresses);
    return frames;
}

void bodies_add(Annotator *annotator, const Subject *subject) {
    Hosts hosts = find_hosts(annotator, subject);
    if (hosts.count > MOST_BODIES)
        annotator_note(annotator, "Assembly is shown for the %d costliest of %zu copies; lines count them all.",
                       MOST_BODIES, hosts.count);
    size_t module_count = annotator->images.recording->modules.count;
    DebugFrames *frames = memory_zeroed(module_count, sizeof *frames);
    Arena arena = {0};
    Hits everywhere = hits_of_all(analysis_of(annotator), annotator->progress);
    progress_begin(annotator->progress, "Reading code", hosts.count);
    for (size_t i = 0; i < MIN(hosts.count, MOST_BODIES) && !progress_cancelled(annotator->progress); i++)
        load_routine(annotator, &hosts.items[i]);
    for (size_t i = 0; i < hosts.count; i++) {
        Host *host = &hosts.items[i];
        if (host->routine.instructions.count && progress_set(annotator->progress, i)) {
            if (!frames[host->module].runs)
                frames[host->module] = look_up_lines(annotator, &hosts, host->module, &arena);
            add_body(annotator, host, &frames[host->module], &everywhere);
        }
        routine_free(&host->routine);
        vec_free(&host->hits);
    }
    for (size_t i = 0; i < module_count; i++)
        debug_frames_free(&frames[i]);
    free(frames);
    arena_free(&arena);
    vec_free(&everywhere);
    vec_free(&hosts);
}
