#include "loaders/formats.h"

// Each is defined in the file that reads it.
extern const Format perf_format __attribute__((weak));
extern const Format etl_format __attribute__((weak));
extern const Format zip_format __attribute__((weak));
extern const Format cargo_target_format __attribute__((weak));
extern const Format cargo_record_format __attribute__((weak));
extern const Format cargo_timings_format __attribute__((weak));
extern const Format firefox_format __attribute__((weak));
extern const Format speedscope_format __attribute__((weak));
extern const Format trace_event_format __attribute__((weak));
extern const Format pprof_format __attribute__((weak));
extern const Format svg_format __attribute__((weak));
extern const Format xperf_format __attribute__((weak));
extern const Format vs_format __attribute__((weak));
extern const Format vtune_format __attribute__((weak));
extern const Format wpa_tree_format __attribute__((weak));
extern const Format wpa_csv_format __attribute__((weak));
extern const Format time_passes_format __attribute__((weak));
extern const Format perf_script_format __attribute__((weak));
extern const Format dtrace_format __attribute__((weak));
extern const Format folded_format __attribute__((weak));

// From the most distinctive to the least.
static const Format *const formats[] = {
    &perf_format,          &etl_format,         &zip_format,         &cargo_target_format, &cargo_record_format,
    &cargo_timings_format, &firefox_format,     &speedscope_format,  &trace_event_format,  &pprof_format,
    &svg_format,           &xperf_format,       &vs_format,          &vtune_format,        &wpa_tree_format,
    &wpa_csv_format,       &time_passes_format, &perf_script_format, &dtrace_format,       &folded_format,
};

const Format *formats_at(size_t index) {
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i] && index-- == 0)
            return formats[i];
    return NULL;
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
