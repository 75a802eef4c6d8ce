#include "loaders/annotate/listing/annotation.h"

#include "loaders/annotate/listing/bodies.h"

static Heat heat_of(const Hit *hit) {
    return hit->callee == NO_ID ? (Heat){hit->weight, 0} : (Heat){0, hit->weight};
}

static void heat_add(Heat *heat, Heat more) {
    heat->self += more.self;
    heat->calls += more.calls;
}

// The frames have lines also where there is no binary, and the instructions also where the symbols have none.
static uint32_t line_of_hit(Annotator *annotator, uint32_t id, bool innermost) {
    const Annotation *annotation = annotator->annotation;
    const Symbols *symbols = analysis_symbols(annotation->analysis);
    const Hit *hit = &annotator->hits.items[id];
    FrameRun run = symbols->runs[hit->location];
    const Frame *frame = &symbols->frames.items[run.first + (innermost ? run.count - 1 : hit->level)];
    if (frame->line || annotator->instruction_of_hit[id] == NO_ID) {
        ModuleId module = annotator->images.recording->locations.items[hit->location].module;
        return annotator_line(annotator, module, strpool_str(&symbols->strings, frame->file), frame->line);
    }
    const CodeInstruction *instruction = &annotation->instructions.items[annotator->instruction_of_hit[id]];
    uint32_t depth = innermost ? instruction->inlined_count : 0;
    return depth ? instruction->inlined[depth - 1].line : instruction->line;
}

static void add_call(Annotation *annotation, IdMap *index, const Hit *hit, uint32_t line) {
    const Symbols *symbols = analysis_symbols(annotation->analysis);
    FrameRun run = symbols->runs[hit->location];
    CodeCall call = {line, hit->callee, hit->level + 1 < run.count && annotation->analysis->query.inlines, {0, 0}};
    if (call.inlined)
        call.function =
            full_tree_function(annotation->analysis->full, symbols->frames.items[run.first + hit->level + 1].function);
    if (call.function == NO_ID)
        return;
    uint64_t key = hash_pair(line << 1 | call.inlined, call.function);
    uint32_t id = idmap_intern(index, key, (uint32_t)annotation->calls.count);
    if (id == annotation->calls.count)
        vec_push(&annotation->calls, call);
    heat_add(&annotation->calls.items[id].heat, heat_of(hit));
}

static int compare_calls(const void *left, const void *right) {
    const CodeCall *a = left, *b = right;
    if (a->line != b->line)
        return COMPARE(a->line, b->line);
    double first = heat_total(a->heat), second = heat_total(b->heat);
    return first != second ? COMPARE(second, first) : COMPARE(a->function, b->function);
}

static void add_line_costs(Annotator *annotator) {
    Annotation *annotation = annotator->annotation;
    IdMap call_index = {0};
    for (uint32_t id = 0; id < annotator->hits.count && !progress_cancelled(annotator->progress); id++) {
        const Hit *hit = &annotator->hits.items[id];
        uint32_t own = line_of_hit(annotator, id, false), innermost = line_of_hit(annotator, id, true);
        CodeLine *line = &annotation->lines.items[own];
        line->is_own = true;
        heat_add(&line->heat, heat_of(hit));
        memory_cost_add(&line->memory, &hit->memory);
        annotation->lines.items[innermost].innermost += heat_of(hit).self;
        heat_add(&annotation->heat, heat_of(hit));
        add_call(annotation, &call_index, hit, own);
    }
    idmap_free(&call_index);
    vec_sort(&annotation->calls, compare_calls);
}

static void note_sources(Annotator *annotator) {
    const Annotation *annotation = annotator->annotation;
    bool *is_own = memory_zeroed(annotation->files.count, sizeof *is_own), any = false;
    for (size_t i = 0; i < annotation->lines.count; i++)
        if (annotation->lines.items[i].is_own && annotation->lines.items[i].number)
            is_own[annotation->lines.items[i].file] = any = true;
    for (size_t i = 0; i < annotation->files.count; i++) {
        StrBuf problem = {0};
        source_describe_problem(&annotation->files.items[i], &problem);
        if (is_own[i] && problem.len)
            annotator_note(annotator, "%s", strbuf_text(&problem));
        strbuf_free(&problem);
    }
    if (!any && annotation->instructions.count)
        annotator_note(annotator,
                       "No source lines: %s has no debug info for this code. Build it with -g, or install "
                       "its debug package.",
                       annotation->module);
    free(is_own);
}

static void name_subject(Annotation *annotation, const Subject *subject) {
    const Symbols *symbols = analysis_symbols(annotation->analysis);
    const Recording *recording = analysis_recording(annotation->analysis);
    bool named = subject->function != NO_ID;
    annotation->name = named ? symbols_name(symbols, subject->function) : "";
    annotation->module = named ? symbols_module(symbols, subject->function)
                               : recording_text(recording, recording->modules.items[subject->module].name);
}

Annotation *annotation_make(Analysis *analysis, const Subject *subject, Progress *progress) {
    Annotation *annotation = memory_zeroed(1, sizeof *annotation);
    annotation->analysis = analysis_retain(analysis);
    annotation->series = subject->series;
    annotation->function = subject->function;
    name_subject(annotation, subject);
    Annotator annotator = {annotation, progress, .images = images_make(analysis->profile, progress)};
    if (subject->function != NO_ID)
        annotator.hits = hits_of_function(analysis, subject->series, subject->function, &subject->nodes, progress);
    annotator.instruction_of_hit = ids_new(annotator.hits.count);
    bodies_add(&annotator, subject);
    add_line_costs(&annotator);
    note_sources(&annotator);
    if (subject->function == NO_ID && annotation->bodies.count)
        annotation->name = annotation->bodies.items[0].name;
    if (subject->series != MAIN_SERIES)
        annotator_note(&annotator, "These are the costs before the change, not the difference.");
    else if (analysis_comparison(analysis)->main_alone)
        annotator_note(&annotator, "%s", analysis_comparison(analysis)->main_alone);
    annotator_free(&annotator);
    if (!progress_cancelled(progress))
        return annotation;
    annotation_free(annotation);
    return NULL;
}

void annotation_free(Annotation *annotation) {
    if (!annotation)
        return;
    analysis_release(annotation->analysis);
    vec_free(&annotation->notes);
    vec_free(&annotation->files);
    vec_free(&annotation->lines);
    vec_free(&annotation->calls);
    vec_free(&annotation->bodies);
    vec_free(&annotation->instructions);
    arena_free(&annotation->arena);
    free(annotation);
}
