#include "loaders/annotate/listing/source.h"

#include "core/base/utf8.h"
#include "loaders/annotate/listing/kept_sources.h"

#include <dirent.h>

enum {
    TAB_WIDTH = 4,
    LONGEST_LINE = 1024, // Bytes shown of one line.
    LARGEST_SOURCE = 64 << 20,
    COMMIT_DIGITS = 40
};

static char *with_slashes(Str path) {
    char *copy = str_copy(path);
    for (char *at = copy; (at = strchr(at, '\\'));)
        *at = '/';
    return copy;
}

// FROM must end at a whole component of the path.
static void add_mapped(PathList *candidates, const char *map, Str path) {
    Str to = str_from(map);
    char *from = with_slashes(str_cut(&to, '='));
    bool matches =
        str_eat(&path, from) && (!path.len || path.ptr[0] == '/' || !from[0] || str_ends(str_from(from), "/"));
    if (matches) {
        bool joins = to.len && path.len && !str_ends(to, "/") && path.ptr[0] != '/';
        vec_push(candidates, memory_printf("%.*s%s%.*s", STR_ARG(to), joins ? "/" : "", STR_ARG(path)));
    }
    free(from);
}

static bool toolchain_is_of_commit(const char *toolchain, Str commit) {
    Error error = {0};
    char *path = memory_printf("%s/lib/rustlib/multirust-channel-manifest.toml", toolchain);
    char *wanted = memory_printf("git_commit_hash = \"%.*s\"", STR_ARG(commit));
    Input *manifest = input_open_regular(path, &error);
    bool same = manifest && str_contains((Str){(const char *)manifest->bytes, manifest->size}, wanted);
    if (manifest)
        input_close(manifest);
    free(wanted);
    free(path);
    return same;
}

// The standard library is built as /rustc/COMMIT/library/...; another version's copy has other lines.
static bool split_rust_path(Str path, Str *commit, Str *rest) {
    *rest = path;
    if (!str_eat(rest, "/rustc/"))
        return false;
    *commit = str_cut(rest, '/');
    return commit->len == COMMIT_DIGITS;
}

static void add_rustup(PathList *candidates, Str path) {
    Str commit, rest;
    const char *rustup = getenv("RUSTUP_HOME"), *home = getenv("HOME");
    if (!split_rust_path(path, &commit, &rest) || (!rustup && !home))
        return;
    char *folder = memory_printf("%s%s/toolchains", rustup ? rustup : home, rustup ? "" : "/.rustup");
    DIR *toolchains = opendir(folder);
    for (struct dirent *entry; toolchains && (entry = readdir(toolchains));) {
        char *toolchain = memory_printf("%s/%s", folder, entry->d_name);
        if (toolchain_is_of_commit(toolchain, commit))
            vec_push(candidates, memory_printf("%s/lib/rustlib/src/rust/%.*s", toolchain, STR_ARG(rest)));
        free(toolchain);
    }
    if (toolchains)
        closedir(toolchains);
    free(folder);
}

static void add_beside(PathList *candidates, const char *neighbour, Str path) {
    Str folder = str_slice(str_from(neighbour), 0, strlen(neighbour) - str_basename(str_from(neighbour)).len);
    if (folder.len)
        vec_push(candidates, memory_printf("%.*s%.*s", STR_ARG(folder), STR_ARG(path)));
}

static void add_unmapped(PathList *candidates, const SourceSearch *search, Str path) {
    bool absolute = str_starts(path, "/");
    if (absolute && search->paths->sysroot)
        vec_push(candidates, memory_printf("%s%.*s", search->paths->sysroot, STR_ARG(path)));
    vec_push(candidates, str_copy(path));
    if (!absolute) {
        add_beside(candidates, search->binary_path, path);
        add_beside(candidates, search->profile_path, path);
    }
}

static void split_lines(SourceFile *file, const Input *input, Arena *arena) {
    Str text = {arena_copy(arena, (Str){(const char *)input->bytes, input->size}), input->size};
    for (Str rest = text; rest.len; str_cut(&rest, '\n'))
        file->line_count++;
    Str *lines = arena_alloc(arena, file->line_count, sizeof *lines);
    for (size_t i = 0; i < file->line_count; i++) {
        lines[i] = str_cut(&text, '\n');
        str_eat_suffix(&lines[i], "\r");
    }
    file->lines = lines;
}

// `built_at` is 0 where the file is known to be right.
static void read_first(SourceFile *file, PathList *candidates, int64_t built_at, Arena *arena) {
    for (size_t i = 0; i < candidates->count && !file->path; i++) {
        Error error = {0};
        Input *input = input_open_regular(candidates->items[i], &error);
        if (!input)
            continue;
        if (input->size && input->size <= LARGEST_SOURCE) {
            file->path = arena_copy(arena, str_from(candidates->items[i]));
            file->state = built_at && input->modified_at > built_at ? SOURCE_NEWER : SOURCE_FOUND;
            split_lines(file, input, arena);
        }
        input_close(input);
    }
    path_list_free(candidates);
    *candidates = (PathList){0};
}

static bool has_same_lines(const SourceFile *file, const SourceFile *other) {
    bool same = file->line_count == other->line_count;
    for (size_t i = 0; same && i < file->line_count; i++)
        same = str_equal(file->lines[i], other->lines[i]);
    return same;
}

// The path stays that of the user's file, which is the one to edit.
static void prefer_kept(SourceFile *file, const BuildId *build, Arena *arena) {
    Input *input = kept_sources_open(build, file->recorded);
    if (input && input->size) {
        SourceFile kept = {file->recorded, file->path ? file->path : file->recorded, .state = SOURCE_FOUND};
        split_lines(&kept, input, arena);
        kept.is_kept = !has_same_lines(file, &kept);
        *file = kept;
    }
    input_close(input);
}

SourceFile source_read(const SourceSearch *search, const char *recorded, Arena *arena) {
    SourceFile file = {.recorded = arena_copy(arena, str_from(recorded))};
    char *path = with_slashes(str_from(recorded));
    PathList candidates = {0};
    for (size_t i = 0; i < search->paths->source_maps.count; i++)
        add_mapped(&candidates, search->paths->source_maps.items[i], str_from(path));
    read_first(&file, &candidates, search->built_at, arena);
    if (!file.path) {
        add_unmapped(&candidates, search, str_from(path));
        read_first(&file, &candidates, search->built_at, arena);
        prefer_kept(&file, search->build, arena);
    }
    if (!file.path) {
        add_rustup(&candidates, str_from(path));
        read_first(&file, &candidates, 0, arena);
    }
    free(path);
    return file;
}

void source_describe_problem(const SourceFile *file, StrBuf *out) {
    Str commit, rest;
    char *path = with_slashes(str_from(file->recorded));
    if (file->is_kept)
        strbuf_printf(out, "Source as it was when recorded; the file has changed since: %s", file->path);
    else if (file->state == SOURCE_NEWER)
        strbuf_printf(out, "Source is newer than the binary, so lines may have moved: %s", file->path);
    else if (file->state == SOURCE_MISSING && split_rust_path(str_from(path), &commit, &rest))
        strbuf_printf(out, "Source not found; run \"rustup component add rust-src\" for Rust %.9s: %.*s", commit.ptr,
                      STR_ARG(rest));
    else if (file->state == SOURCE_MISSING)
        strbuf_printf(out, "Source not found; say where it is with --source-map FROM=TO: %s", file->recorded);
    free(path);
}

void source_add_line(const SourceFile *file, uint32_t number, StrBuf *out) {
    if (!number || number > file->line_count)
        return;
    size_t column = 0;
    for (Str rest = str_slice(file->lines[number - 1], 0, LONGEST_LINE); rest.len;) {
        Str piece = str_cut(&rest, '\t');
        strbuf_add(out, piece);
        column += utf8_width(piece);
        size_t padding = rest.len ? TAB_WIDTH - column % TAB_WIDTH : 0;
        strbuf_repeat(out, ' ', padding);
        column += padding;
    }
}

const char *source_state_name(SourceState state) {
    if (state == SOURCE_MISSING)
        return "missing";
    return state == SOURCE_FOUND ? "found" : "newer";
}
