#include "loaders/formats/formats.h"

// Each is defined in the file that reads it.
extern const Format perf_format;
extern const Format etl_format;
extern const Format zip_format;
extern const Format cargo_target_format;
extern const Format cargo_record_format;
extern const Format cargo_timings_format;
extern const Format firefox_format;
extern const Format speedscope_format;
extern const Format trace_event_format;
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
    &perf_format,          &etl_format,         &zip_format,         &cargo_target_format, &cargo_record_format,
    &cargo_timings_format, &firefox_format,     &speedscope_format,  &trace_event_format,  &pprof_format,
    &svg_format,           &xperf_format,       &vs_format,          &vtune_format,        &wpa_tree_format,
    &wpa_csv_format,       &time_passes_format, &perf_script_format, &dtrace_format,       &folded_format,
};

const Format *formats_at(size_t index) {
    return index < COUNT_OF(formats) ? formats[index] : NULL;
}

const Format *formats_find(const char *name) {
    const Format *format;
    for (size_t i = 0; (format = formats_at(i)) && strcmp(format->name, name) != 0; i++)
        continue;
    return format;
}

const Format *formats_recognise(const Input *input) {
    const Format *format, *best = NULL;
    Sniff surest = SNIFF_NO;
    for (size_t i = 0; surest != SNIFF_SURE && (format = formats_at(i)); i++) {
        Sniff sniff = format->sniff ? format->sniff(input) : SNIFF_NO;
        if (sniff > surest) {
            surest = sniff;
            best = format;
        }
    }
    return best;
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
