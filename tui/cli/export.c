// perfwalk export: writes what the filters select in another tool's format.
#include "loaders/formats/formats.h"
#include "loaders/output.h"
#include "tui/cli/run.h"

#include <unistd.h>

// Other spellings of a file's name that say its format.
static const struct {
    const char *ending, *format;
} ENDINGS[] = {{".pprof", "pprof"}, {".prof", "pprof"}, {".json", "speedscope"}, {".collapsed", "folded"}};

static const Format *format_for_path(const char *path) {
    for (size_t i = 0; formats_at(i); i++)
        if (formats_at(i)->write && str_ends_nocase(str_from(path), formats_at(i)->extension))
            return formats_at(i);
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++)
        if (str_ends_nocase(str_from(path), ENDINGS[i].ending))
            return formats_find(ENDINGS[i].format);
    return NULL;
}

// Says why, if there is none.
static const Format *choose_format(const Options *options) {
    const Format *format = options->to ? formats_find(options->to) : format_for_path(options->output);
    if (format && format->write)
        return format;
    StrBuf names = {0};
    formats_list(&names, true);
    if (options->to)
        run_say("cannot export as '%s'; --to takes one of: %s", options->to, strbuf_text(&names));
    else if (options->output)
        run_say("the name '%s' does not say which format to write; add --to with one of: %s", options->output,
                strbuf_text(&names));
    else
        run_say("export needs a format; add --to with one of: %s", strbuf_text(&names));
    strbuf_free(&names);
    return NULL;
}

static bool would_garble_terminal(const Format *format, const char *output) {
    bool to_standard_output = !output || strcmp(output, "-") == 0 || strcmp(output, "/dev/stdout") == 0;
    return strcmp(format->name, "pprof") == 0 && to_standard_output && isatty(STDOUT_FILENO);
}

static bool promises_other_packing(const Format *format, const char *output) {
    Str name = str_from(output);
    return str_ends(name, ".zst") || str_ends(name, ".xz") ||
           (str_ends(name, ".gz") && !str_ends(str_from(format->extension), ".gz"));
}

int run_export(const Options *options) {
    const Format *format = choose_format(options);
    if (!format)
        return EXIT_USAGE;
    if (would_garble_terminal(format, options->output)) {
        run_say("pprof is binary and is not written to a terminal; add -o profile.pb.gz, or redirect the output");
        return EXIT_USAGE;
    }
    if (promises_other_packing(format, options->output)) {
        run_say("%s is not packed as the name '%s' says; leave out -o, and pipe it to the packer", format->name,
                options->output);
        return EXIT_USAGE;
    }

    Analysis *analysis = run_analysis(options, (Detail){.inlines = options->query.inlines, .advice = true});
    if (!analysis)
        return EXIT_FAILED;
    Error error = {0};
    Output output;
    OutputRules rules = {.format = format->name, .inputs = &options->load};
    bool ok = output_export(&output, analysis, options->output, &rules, NULL, &error);
    if (ok && *output.kept)
        run_say("kept the earlier file as %s", output.kept);
    analysis_release(analysis);
    return ok ? EXIT_DONE : run_fail(&error);
}
