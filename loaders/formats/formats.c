#include "loaders/formats/formats.h"

#include "loaders/formats/foreign.h"

// Each is defined in the file that reads it.
extern const Format perf_format;
extern const Format etl_format;
extern const Format zip_format;
extern const Format diagsession_format;
extern const Format cargo_target_format;
extern const Format cargo_record_format;
extern const Format cargo_timings_format;
extern const Format self_profile_format;
extern const Format firefox_format;
extern const Format speedscope_format;
extern const Format trace_event_format;
extern const Format cpuprofile_format;
extern const Format uftrace_format;
extern const Format callgrind_format;
extern const Format bpftrace_format;
extern const Format bcc_format;
extern const Format pprof_format;
extern const Format svg_format;
extern const Format xperf_format;
extern const Format vs_format;
extern const Format vtune_format;
extern const Format wpa_tree_format;
extern const Format wpa_csv_format;
extern const Format time_passes_format;
extern const Format perf_script_format;
extern const Format dtrace_format;
extern const Format folded_format;

// From the most distinctive to the least.
static const Format *const formats[] = {
    &perf_format,         &etl_format,           &zip_format,          &diagsession_format, &cargo_target_format,
    &cargo_record_format, &cargo_timings_format, &self_profile_format, &firefox_format,     &speedscope_format,
    &trace_event_format,  &cpuprofile_format,    &uftrace_format,      &pprof_format,       &callgrind_format,
    &svg_format,          &xperf_format,         &vs_format,           &vtune_format,       &wpa_tree_format,
    &wpa_csv_format,      &time_passes_format,   &bpftrace_format,     &bcc_format,         &perf_script_format,
    &dtrace_format,       &folded_format,
};

const Format *formats_at(size_t index) {
    return index < COUNT_OF(formats) ? formats[index] : NULL;
}

const Format *formats_find(const char *name) {
    for (size_t i = 0; formats_at(i); i++)
        if (strcmp(formats_at(i)->name, name) == 0)
            return formats_at(i);
    return NULL;
}

const Format *formats_recognise(const Input *input) {
    const Format *best = NULL;
    Sniff surest = SNIFF_NO;
    for (size_t i = 0; surest != SNIFF_SURE && formats_at(i); i++) {
        const Format *format = formats_at(i);
        Sniff sniff = format->sniff ? format->sniff(input) : SNIFF_NO;
        if (sniff > surest) {
            surest = sniff;
            best = format;
        }
    }
    // The report of another tool can pass for collapsed stacks.
    return surest < SNIFF_LIKELY && foreign_explain(input, &(Error){0}) ? NULL : best;
}

const Format *formats_choose(const Input *input, const char *name, Error *error) {
    const Format *format = name ? formats_find(name) : formats_recognise(input);
    if (format && format->load && (!input->is_directory || format->sniff(input) != SNIFF_NO))
        return format;
    if (input->is_directory)
        error_set(error, "name a profile in it",
                  "this directory is no recording of perf or uftrace, nor a cargo target directory with pass times, "
                  "nor a folder of self-profiles");
    else if (!foreign_explain(input, error))
        error_set(error, "see --help for the formats, or name one with --format", "not a profile in any known format");
    return NULL;
}

void formats_list(StrBuf *out, bool writable) {
    const char *separator = "";
    const Format *format;
    for (size_t i = 0; (format = formats_at(i)); i++) {
        if (writable ? format->write != NULL : format->load != NULL) {
            strbuf_printf(out, "%s%s", separator, format->name);
            separator = ", ";
        }
    }
}
