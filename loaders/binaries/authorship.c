#include "loaders/binaries/authorship.h"

#include "core/base/match.h"
#include "core/model/library_names.h"
#include "core/model/name_parts.h"
#include "loaders/system/safe_path.h"

#include <unistd.h>

#define HEAD_BYTES 2048
#define MOST_SOURCE_BYTES (1u << 20)

typedef enum {
    SOURCE_ELSEWHERE, // It is a library's, or cannot be read.
    SOURCE_WRITTEN,
    SOURCE_GENERATED
} SourceKind;

typedef struct {
    IdMap traits_by_name; // By the address of the name, which the frames of a function share.
    StrPool paths;
    IdMap kind_by_path;
    char *text; // MOST_SOURCE_BYTES, for the file that was read last.
} Judge;

// Empty if the file cannot be read.
static Str read_start(Judge *judge, Str path, size_t most) {
    char *name = str_copy(path);
    struct stat status;
    int file = str_starts(path, "/") ? safe_open(name, &status) : -1;
    free(name);
    if (file < 0)
        return STR("");
    if (!judge->text)
        judge->text = memory_alloc(MOST_SOURCE_BYTES, 1);
    ssize_t size = read(file, judge->text, MIN(most, (size_t)status.st_size));
    close(file);
    return (Str){judge->text, size < 0 ? 0 : (size_t)size};
}

static SourceKind kind_of_source(Judge *judge, Str path) {
    StrId id = strpool_add(&judge->paths, path);
    if (idmap_get(&judge->kind_by_path, id) == NO_ID) {
        Str head = library_by_source(path) == OWNER_REMAINS ? read_start(judge, path, HEAD_BYTES) : STR("");
        SourceKind kind = head.len ? SOURCE_WRITTEN : SOURCE_ELSEWHERE;
        // A grammar may hold the notice that its output is to have.
        if (!library_is_grammar(path) && library_is_generated_text(head))
            kind = SOURCE_GENERATED;
        idmap_set(&judge->kind_by_path, id, kind);
    }
    return idmap_get(&judge->kind_by_path, id);
}

static Str defining_line(Judge *judge, FunctionSource definition) {
    Str rest = read_start(judge, definition.file, MOST_SOURCE_BYTES), line = {0};
    uint32_t number = 0;
    for (; number < definition.line && rest.len; number++)
        line = str_cut(&rest, '\n');
    return number == definition.line ? str_trim(line) : STR("");
}

// A constructor, a destructor or an operator. A lambda's body is an operator too, and is the user's.
static bool is_special_member(Str name) {
    Str path = name_parse(name).path, type = {0}, member = {0};
    while (path.len) {
        type = member;
        member = name_next_part(&path, NAME_NATIVE);
    }
    if (str_starts(member, "operator"))
        return name_operator_at(member, 0) && !str_starts(member, "operator()");
    member = str_slice(member, 0, MIN(str_find_char(member, '('), str_find_char(member, '<')));
    type = str_slice(type, 0, str_find_char(type, '<'));
    return str_starts(member, "~") || (member.len && str_equal(member, type));
}

// Rust's debug info places a derived method at its trait's name, which may stand in a list of several lines.
static bool is_derive(Str line, Str name) {
    if (match_any(line, MATCH_ANYWHERE, WORDS("fn ", "|", "//")))
        return str_starts(line, "#[derive(") && !str_contains(line, "fn ");
    if (str_contains(line, "derive("))
        return true;
    char *trait = memory_printf("::%.*s", STR_ARG(str_slice(line, 0, str_find_char(line, ','))));
    bool is_listed = str_ends(line, ",") && name_is_word_byte(*line.ptr) && str_contains(name, trait);
    free(trait);
    return is_listed;
}

// clang does not mark "= default" in its debug info, and rustc does not mark a derive.
static bool source_shows_implicit(Judge *judge, const NamedFrame *frame) {
    if (str_ends(frame->definition.file, ".rs")) {
        bool is_of_trait = str_contains(frame->name, " as ") || str_contains(frame->name, " for ");
        return is_of_trait && is_derive(defining_line(judge, frame->definition), frame->name);
    }
    if (!is_special_member(frame->name))
        return false;
    Str line = defining_line(judge, frame->definition);
    return !str_contains(line, "{") && match_any(line, MATCH_ANYWHERE, WORDS("= default;", "=default;"));
}

static uint8_t judge_traits(Judge *judge, const NamedFrame *frame) {
    unsigned traits = frame->definition.traits;
    if ((traits & TRAIT_IMPLICIT) && !is_special_member(frame->name))
        traits &= ~(unsigned)TRAIT_IMPLICIT;
    SourceKind kind = kind_of_source(judge, frame->definition.file);
    if (kind == SOURCE_GENERATED)
        traits |= TRAIT_GENERATED;
    else if (kind == SOURCE_WRITTEN && !(traits & TRAIT_IMPLICIT) && source_shows_implicit(judge, frame))
        traits |= TRAIT_IMPLICIT;
    return (uint8_t)traits;
}

static void complete_traits(Judge *judge, NamedFrame *frame) {
    uintptr_t key = (uintptr_t)frame->name.ptr;
    if (idmap_get(&judge->traits_by_name, key) == NO_ID)
        idmap_set(&judge->traits_by_name, key, judge_traits(judge, frame));
    frame->definition.traits = (uint8_t)idmap_get(&judge->traits_by_name, key);
    if (frame->definition.traits && !frame->definition.file.len)
        frame->definition.file = frame->file;
}

// bison and flex put the user's actions into a function of their own making. re2c and ragel do the reverse.
static bool is_mixed(const NamedFrame *frame) {
    Str home = frame->definition.file;
    if (!home.len || home.ptr == frame->file.ptr || !frame->name.len)
        return false;
    if (library_is_grammar(home))
        return match_any(frame->file, MATCH_END, WORDS(".c", ".cc", ".cpp", ".cxx"));
    return library_is_grammar(frame->file);
}

static void add_both_parts(DebugFrames *out, NamedFrame frame, Arena *arena) {
    NamedFrame host = {frame.name, frame.definition.file, frame.definition.line, frame.definition};
    bool is_action = library_is_grammar(frame.file);
    frame.name = str_from(arena_printf(arena, "%.*s::{%s}", STR_ARG(frame.name), is_action ? "action" : "scanner"));
    frame.definition = (FunctionSource){.file = frame.file};
    if (is_action)
        host.definition.traits |= TRAIT_GENERATED;
    else
        frame.definition.traits |= TRAIT_GENERATED;
    vec_push(&out->frames, host);
    vec_push(&out->frames, frame);
}

static void split_mixed_frames(DebugFrames *frames, size_t count, Arena *arena) {
    DebugFrames split = {.runs = frames->runs};
    for (size_t i = 0; i < count; i++) {
        DebugRun old = frames->runs[i];
        split.runs[i].first = (uint32_t)split.frames.count;
        for (uint32_t at = old.first; at < old.first + old.count; at++) {
            if (is_mixed(&frames->frames.items[at]))
                add_both_parts(&split, frames->frames.items[at], arena);
            else
                vec_push(&split.frames, frames->frames.items[at]);
        }
        split.runs[i].count = (uint32_t)split.frames.count - split.runs[i].first;
    }
    vec_free(&frames->frames);
    *frames = split;
}

void authorship_add(DebugFrames *frames, size_t count, Arena *arena) {
    Judge judge = {0};
    bool any_mixed = false;
    for (size_t i = 0; i < frames->frames.count; i++) {
        NamedFrame *frame = &frames->frames.items[i];
        if (frame->name.len)
            complete_traits(&judge, frame);
        any_mixed = any_mixed || is_mixed(frame);
    }
    if (any_mixed)
        split_mixed_frames(frames, count, arena);
    idmap_free(&judge.traits_by_name);
    idmap_free(&judge.kind_by_path);
    strpool_free(&judge.paths);
    free(judge.text);
}
