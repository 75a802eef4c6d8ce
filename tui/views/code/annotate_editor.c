#include "tui/views/code/annotate_editor.h"

#include "tui/explorer/terminal.h"

static Str editor_setting(void) {
    Str setting = str_trim(str_from(getenv("VISUAL")));
    if (!setting.len)
        setting = str_trim(str_from(getenv("EDITOR")));
    return setting.len ? setting : STR("vi");
}

// The setting is split at spaces, and nothing reaches a shell: the path comes from the profile.
static PathList editor_command(const char *path, uint32_t line) {
    PathList words = {0};
    Str setting = editor_setting(), rest = setting, program = str_basename(str_cut(&rest, ' '));
    while (setting.len) {
        Str word = str_cut(&setting, ' ');
        if (word.len)
            vec_push(&words, str_copy(word));
    }
    const char *start = path[0] == '/' ? "" : "./"; // So that no path is taken for an option.
    if (str_is(program, "code"))
        path_list_add(&words, "--goto");
    if (str_is(program, "code") || str_is(program, "subl") || str_is(program, "zed")) {
        vec_push(&words, memory_printf("%s%s:%u", start, path, line));
    } else {
        vec_push(&words, memory_printf("+%u", line));
        vec_push(&words, memory_printf("%s%s", start, path));
    }
    vec_push(&words, NULL);
    return words;
}

void annotate_edit(Explorer *explorer, const SourceFile *file, uint32_t line) {
    if (!file->path) {
        StrBuf problem = {0};
        source_describe_problem(file, &problem);
        explorer_warn(explorer, "%s", strbuf_text(&problem));
        strbuf_free(&problem);
        return;
    }
    PathList words = editor_command(file->path, line);
    Error error = {0};
    if (!terminal_run(words.items, &error))
        explorer_fail(explorer, &error);
    path_list_free(&words);
}
