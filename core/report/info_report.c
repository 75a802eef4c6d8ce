#include "core/report/describe.h"
#include "core/report/parts.h"
#include "core/report/reports.h"

static void write_event(JsonWriter *json, const Recording *recording, const Event *event) {
    jsonw_begin_object(json, NULL);
    jsonw_text(json, "name", recording_text(recording, event->name));
    jsonw_text(json, "unit", unit_name(event->unit));
    jsonw_integer(json, "samples", event->samples);
    jsonw_number(json, "weight", event->weight);
    jsonw_integer(json, "lost", event->lost_samples);
    jsonw_end_object(json);
}

static void write_source(JsonWriter *json, const Recording *recording, SourceId id) {
    const Source *source = &recording->sources.items[id];
    jsonw_begin_object(json, NULL);
    jsonw_text(json, "path", recording_text(recording, source->path));
    jsonw_text(json, "format", recording_text(recording, source->format));
    jsonw_integer(json, "lost_records", source->lost_records);
    jsonw_begin_object(json, "facts");
    for (size_t i = 0; i < recording->facts.count; i++) {
        const Fact *fact = &recording->facts.items[i];
        if (fact->source == id)
            jsonw_text(json, recording_text(recording, fact->label), recording_text(recording, fact->value));
    }
    jsonw_end_object(json);
    jsonw_end_object(json);
}

void report_info(const Printer *printer, const Recording *recording) {
    if (!printer->json) {
        describe_recording(recording, parts_print_paragraph, (void *)printer);
        return;
    }
    JsonWriter json = {.out = printer->out};
    jsonw_begin_object(&json, NULL);
    jsonw_text(&json, "format", recording_text(recording, recording->sources.items[0].format));
    if (recording_elapsed(recording))
        jsonw_integer(&json, "elapsed", recording_elapsed(recording));
    else
        jsonw_null(&json, "elapsed");
    jsonw_begin_array(&json, "events");
    for (size_t i = 0; i < recording->events.count; i++)
        write_event(&json, recording, &recording->events.items[i]);
    jsonw_end_array(&json);
    jsonw_begin_array(&json, "notes");
    for (size_t i = 0; i < recording->notes.count; i++)
        jsonw_text(&json, NULL, recording_text(recording, recording->notes.items[i]));
    jsonw_end_array(&json);
    jsonw_begin_array(&json, "files");
    for (SourceId id = 0; id < recording->sources.count; id++)
        write_source(&json, recording, id);
    jsonw_end_array(&json);
    jsonw_end_object(&json);
}
