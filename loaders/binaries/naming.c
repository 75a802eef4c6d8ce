#include "loaders/binaries/naming.h"

void naming_set_name(Naming *naming, size_t index, Str name, Cause cause) {
    naming->results[index] = (NamedLocation){(uint32_t)naming->frames.count, 1, cause};
    vec_push(&naming->frames, (NamedFrame){.name = name});
}

void naming_give_up(Naming *naming, Cause cause) {
    for (size_t i = 0; i < naming->count; i++)
        if (cause_class(naming->recording->locations.items[naming->locations[i]].cause) != CAUSE_CLASS_UNNAMED)
            naming->results[i].cause = cause;
}

// Left out if `options` says the same, or gives an option that can be given only once.
static void keep_option(StrBuf *command, const char *name, const char *value, bool repeats, const char *options) {
    if (!value || (!repeats && strstr(options, name)))
        return;
    StrBuf words = {0};
    strbuf_printf(&words, "%s ", name);
    strbuf_add_shell_word(&words, value);
    if (!str_is(strbuf_str(&words), options))
        strbuf_printf(command, "%s ", strbuf_text(&words));
    strbuf_free(&words);
}

void advice_add_reopening(Advice *advice, const char *options) {
    StrBuf *fix = &advice->fix;
    strbuf_add_text(fix, "perfwalk ");
    for (size_t i = 0; i < advice->paths->debug.count; i++)
        keep_option(fix, "--debug-dir", advice->paths->debug.items[i], true, options);
    keep_option(fix, "--sysroot", advice->paths->sysroot, false, options);
    keep_option(fix, "--kallsyms", advice->paths->kallsyms, false, options);
    strbuf_printf(fix, "%s ", options);
    const char *path = recording_text(advice->recording, advice->source->path);
    strbuf_add_shell_word(fix, *path && strcmp(path, "standard input") != 0 ? path : "FILE");
}
