#include "loaders/annotate/listing/line_texts.h"

#include "core/query/owners.h"
#include "loaders/annotate/listing/annotator.h"
#include "loaders/annotate/listing/kept_sources.h"
#include "loaders/annotate/listing/side_sources.h"
#include "loaders/binaries/binaries.h"

enum {
    MOST_COSTLY = 200,
    MOST_FILES = 100
};

#define LEAST_SHARE 0.0005 // Of the selection, for a row's lines to be read.

typedef struct {
    const Analysis *analysis;
    Images images;
    SideSources *sides; // In a diff.
    bool keeps;
    Arena arena;
    IdMap file_rows;
    VEC(SourceFile) files;
    LineTexts texts;
} TextReader;

static SourceFile read_file(TextReader *reader, StrId name, FunctionId function) {
    if (reader->sides)
        return side_sources_read(reader->sides, MAIN_SERIES, name);
    const Symbols *symbols = analysis_symbols(reader->analysis);
    const Recording *recording = reader->images.recording;
    LocationId example = symbols_function(symbols, function)->example;
    ModuleId module = example == NO_ID ? NO_ID : recording->locations.items[example].module;
    SourceFile file = annotator_read_source(&reader->images, 0, module, symbols_text(symbols, name), &reader->arena);
    if (reader->keeps && module != NO_ID && file.state == SOURCE_FOUND && !file.is_kept)
        kept_sources_add(recording, &recording->modules.items[module], file.recorded, file.path);
    return file;
}

static const SourceFile *find_file(TextReader *reader, StrId name, FunctionId function) {
    uint32_t row = idmap_get(&reader->file_rows, name);
    if (row != NO_ID || reader->files.count == MOST_FILES)
        return row == NO_ID ? NULL : &reader->files.items[row];
    idmap_set(&reader->file_rows, name, (uint32_t)reader->files.count);
    vec_push(&reader->files, read_file(reader, name, function));
    return &vec_last(&reader->files);
}

static Str copy_line(Arena *arena, const SourceFile *file, uint32_t number) {
    StrBuf line = {0};
    source_add_line(file, number, &line);
    Str text = str_from(arena_copy(arena, str_trim(strbuf_str(&line))));
    strbuf_free(&line);
    return text;
}

static void read_line(TextReader *reader, PlaceId place, FunctionId function) {
    if (!place || reader->texts.of[place].text || !owner_is_user(reader->analysis->owners->of[function]))
        return;
    SourcePlace source = costly_source(reader->analysis, place);
    const SourceFile *file = find_file(reader, source.file, function);
    if (!file)
        return;
    Str text = copy_line(&reader->texts.arena, file, source.line);
    reader->texts.of[place] = (LineText){text.ptr, file->state == SOURCE_NEWER};
}

static TextReader text_reader_new(const Analysis *analysis, Progress *progress) {
    TextReader reader = {.analysis = analysis, .images = images_make(analysis->profile, progress)};
    reader.sides = analysis_is_diff(analysis) ? side_sources_new(analysis, progress) : NULL;
    reader.keeps = binaries_paths(reader.images.binaries)->keeps_sources;
    return reader;
}

static void text_reader_free(TextReader *reader) {
    if (reader->keeps && reader->files.count)
        kept_sources_trim();
    side_sources_free(reader->sides);
    images_free(&reader->images);
    arena_free(&reader->arena);
    idmap_free(&reader->file_rows);
    vec_free(&reader->files);
}

LineTexts line_texts_read(const Analysis *analysis, Progress *progress) {
    if (!analysis->lines || !analysis->lines->nodes)
        return (LineTexts){0};
    TextReader reader = text_reader_new(analysis, progress);
    reader.texts.of = memory_zeroed(analysis->full->places.count, sizeof(LineText));
    for (size_t i = 0; i < MIN(analysis->lines->costly.count, MOST_COSTLY); i++)
        read_line(&reader, analysis->lines->costly.items[i].place, analysis->lines->costly.items[i].function);
    const Shape *shape = analysis->shape;
    for (NodeId node = 1; node < shape->count && !progress_cancelled(progress);) {
        if (analysis->main.weights.total[node] <= LEAST_SHARE * analysis_selected(analysis)) {
            node = shape->end[node];
            continue;
        }
        NodeLines lines = costly_lines_of(analysis, node);
        read_line(&reader, lines.own, shape->function[node]);
        read_line(&reader, lines.called_at, shape->function[shape->parent[node]]);
        node++;
    }
    text_reader_free(&reader);
    return reader.texts;
}

// Lines may have moved in a file that has changed since the build, so nothing is concluded from them.
static Str read_trusted_line(void *context, FunctionId function, SourcePlace place) {
    TextReader *reader = context;
    const SourceFile *file = place.file ? find_file(reader, place.file, function) : NULL;
    return file && file->state != SOURCE_NEWER ? copy_line(&reader->arena, file, place.line) : (Str){0};
}

Findings line_texts_rank_findings(Evidence evidence, Progress *progress) {
    TextReader reader = text_reader_new(evidence.work, progress);
    SideReader sides = reader.sides ? side_sources_reader(reader.sides) : (SideReader){0};
    Findings findings = findings_rank(evidence, (LineReader){read_trusted_line, &reader}, sides);
    for (size_t i = 0; !reader.sides && i < findings.list.count; i++) {
        Finding *finding = &findings.list.items[i];
        const SourceFile *file = finding->place ? find_file(&reader, finding->source.file, finding->function) : NULL;
        Str text = file ? copy_line(&reader.arena, file, finding->source.line) : (Str){0};
        if (text.len)
            finding->code =
                arena_printf(&findings.texts, "%s%.*s", file->state == SOURCE_NEWER ? EDITED_SINCE : "", STR_ARG(text));
    }
    text_reader_free(&reader);
    return findings;
}
