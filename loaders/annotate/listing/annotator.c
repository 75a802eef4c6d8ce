#include "loaders/annotate/listing/annotator.h"

#include "loaders/binaries/binaries.h"

const char *annotator_keep(Annotator *annotator, Str text) {
    return text.len ? arena_copy(&annotator->annotation->arena, text) : "";
}

void annotator_note(Annotator *annotator, const char *format, ...) {
    StrBuf note = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&note, format, arguments);
    va_end(arguments);
    uint32_t count = (uint32_t)annotator->annotation->notes.count;
    if (idmap_intern(&annotator->noted, strpool_add(&annotator->texts, strbuf_str(&note)), count) == count)
        vec_push(&annotator->annotation->notes, annotator_keep(annotator, strbuf_str(&note)));
    strbuf_free(&note);
}

SourceFile annotator_read_source(Images *images, SourceId source, ModuleId module, const char *name, Arena *arena) {
    if (!name[0])
        return (SourceFile){.recorded = ""};
    const Recording *recording = images->recording;
    if (module != NO_ID)
        source = recording->modules.items[module].source;
    int64_t recorded = recording->sources.items[source].recorded_at;
    SourceSearch search = {binaries_paths(images->binaries), "",
                           recording_text(recording, recording->sources.items[source].path), .built_at = recorded};
    if (module != NO_ID) {
        Image *image = images_get(images, module);
        search.paths = image_search_paths(image);
        search.binary_path = image_path(image);
        search.build = &recording->modules.items[module].build_id;
        // A binary that was copied here is younger than its build, and the recording is the better bound.
        int64_t built = image_built_at(image);
        search.built_at = built && recorded ? MIN(built, recorded) : MAX(built, recorded);
    }
    return source_read(&search, name, arena);
}

uint32_t annotator_line(Annotator *annotator, ModuleId module, Str file_name, uint32_t number) {
    Annotation *annotation = annotator->annotation;
    StrId name = strpool_add(&annotator->texts, number ? file_name : STR(""));
    uint32_t file = idmap_intern(&annotator->file_of_name, name, (uint32_t)annotation->files.count);
    if (file == annotation->files.count)
        vec_push(&annotation->files, annotator_read_source(&annotator->images, 0, module,
                                                           strpool_text(&annotator->texts, name), &annotation->arena));
    number = name ? number : 0;
    uint32_t line = idmap_intern(&annotator->line_of_place, hash_pair(file, number), (uint32_t)annotation->lines.count);
    if (line == annotation->lines.count)
        vec_push(&annotation->lines, (CodeLine){.file = file, .number = number});
    return line;
}

void annotator_free(Annotator *annotator) {
    types_free(&annotator->types);
    images_free(&annotator->images);
    vec_free(&annotator->hits);
    free(annotator->instruction_of_hit);
    strpool_free(&annotator->texts);
    idmap_free(&annotator->file_of_name);
    idmap_free(&annotator->line_of_place);
    idmap_free(&annotator->noted);
}
