#include "loaders/annotate/listing/side_sources.h"

#include "loaders/annotate/listing/annotator.h"

typedef struct {
    SourceId source;
    IdMap module_of_file;
    IdMap file_of_function;
    IdMap rows; // By the name that a file was asked for.
} Side;

struct SideSources {
    const Analysis *analysis;
    Images images;
    Side sides[MOST_SERIES];
    VEC(SourceFile) files;
    Arena arena;
};

static void index_side(const Analysis *analysis, Side *side) {
    const Recording *recording = analysis_recording(analysis);
    const Symbols *symbols = analysis_symbols(analysis);
    for (LocationId id = 0; id < recording->locations.count; id++) {
        ModuleId module = recording->locations.items[id].module;
        if (module == NO_ID || recording->modules.items[module].source != side->source)
            continue;
        const Frame *frames = &symbols->frames.items[symbols->runs[id].first];
        for (const Frame *frame = frames; frame < frames + symbols->runs[id].count; frame++) {
            if (!frame->file)
                continue;
            (void)idmap_intern(&side->module_of_file, frame->file, module);
            (void)idmap_intern(&side->file_of_function, full_tree_function(analysis->full, frame->function),
                               frame->file);
        }
    }
}

SideSources *side_sources_new(const Analysis *analysis, Progress *progress) {
    SideSources *sources = memory_alloc(1, sizeof *sources);
    *sources = (SideSources){analysis, .images = images_make(analysis->profile, progress)};
    sources->sides[MAIN_SERIES].source = (SourceId)analysis_recording(analysis)->sources.count - 1;
    for (size_t series = 0; series < MOST_SERIES; series++)
        index_side(analysis, &sources->sides[series]);
    return sources;
}

// `from` and `to` are the two sides' names for one thing. If `file` lies in the folder in which they part, this gives
// the name that it has in the other; otherwise NULL.
static char *move_like(Str from, Str to, Str file) {
    if (str_equal(from, to) || !str_equal(str_basename(from), str_basename(to)))
        return NULL;
    while (from.len && to.len && str_equal(str_basename(from), str_basename(to))) {
        size_t length = str_basename(from).len + 1;
        from.len -= MIN(length, from.len);
        to.len -= MIN(length, to.len);
    }
    Str rest = str_skip(file, from.len);
    if (!str_equal(str_slice(file, 0, from.len), from) || !str_starts(rest, "/"))
        return NULL;
    return memory_printf("%.*s%.*s", STR_ARG(to), STR_ARG(rest));
}

static char *move_like_functions(const SideSources *sources, const Side *from, const Side *to, Str file) {
    const Symbols *symbols = analysis_symbols(sources->analysis);
    char *moved = NULL;
    for (FunctionId id = 0; id < symbols->functions.count && !moved; id++) {
        StrId there = idmap_get(&from->file_of_function, id), here = idmap_get(&to->file_of_function, id);
        if (there != NO_ID && here != NO_ID && owner_is_user(sources->analysis->owners->of[id]))
            moved = move_like(strpool_str(&symbols->strings, there), strpool_str(&symbols->strings, here), file);
    }
    return moved;
}

static ModuleId find_namesake(const Recording *recording, ModuleId module, SourceId source) {
    for (ModuleId id = 0; module != NO_ID && id < recording->modules.count; id++)
        if (recording->modules.items[id].source == source &&
            recording->modules.items[id].name == recording->modules.items[module].name)
            return id;
    return NO_ID;
}

// For a file in which only the other side has samples.
static SourceFile read_counterpart(SideSources *sources, const Side *from, const Side *to, StrId file) {
    const Recording *recording = sources->images.recording;
    const char *name = symbols_text(analysis_symbols(sources->analysis), file);
    ModuleId theirs = idmap_get(&from->module_of_file, file), ours = find_namesake(recording, theirs, to->source);
    char *moved = move_like_functions(sources, from, to, str_from(name));
    if (!moved && ours != NO_ID)
        moved = move_like(strpool_str(&recording->strings, recording->modules.items[theirs].path),
                          strpool_str(&recording->strings, recording->modules.items[ours].path), str_from(name));
    SourceFile read = annotator_read_source(&sources->images, to->source, ours, moved ? moved : name, &sources->arena);
    free(moved);
    return read;
}

SourceFile side_sources_read(SideSources *sources, size_t series, StrId file) {
    Side *side = &sources->sides[series], *other = &sources->sides[series == MAIN_SERIES ? OTHER_SERIES : MAIN_SERIES];
    uint32_t row = idmap_intern(&side->rows, file, (uint32_t)sources->files.count);
    if (row < sources->files.count)
        return sources->files.items[row];
    ModuleId module = idmap_get(&side->module_of_file, file);
    const char *name = symbols_text(analysis_symbols(sources->analysis), file);
    SourceFile read = module == NO_ID
                          ? read_counterpart(sources, other, side, file)
                          : annotator_read_source(&sources->images, side->source, module, name, &sources->arena);
    vec_push(&sources->files, read);
    return read;
}

static SourceText read_text(void *context, size_t series, StrId name) {
    SourceFile file = side_sources_read(context, series, name);
    return file.state == SOURCE_FOUND ? (SourceText){file.lines, file.line_count} : (SourceText){0};
}

SideReader side_sources_reader(SideSources *sources) {
    return (SideReader){read_text, sources};
}

void side_sources_free(SideSources *sources) {
    if (!sources)
        return;
    for (Side *side = sources->sides; side < sources->sides + MOST_SERIES; side++) {
        idmap_free(&side->module_of_file);
        idmap_free(&side->file_of_function);
        idmap_free(&side->rows);
    }
    images_free(&sources->images);
    vec_free(&sources->files);
    arena_free(&sources->arena);
    free(sources);
}
