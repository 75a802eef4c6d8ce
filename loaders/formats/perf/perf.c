// perf.data, as `perf record` and simpleperf write it. docs/recording.md says what is read and how.
#include "loaders/formats/perf/features.h"
#include "loaders/formats/perf/samples.h"

static Sniff sniff_perf(const Input *input) {
    return file_recognised(input) ? SNIFF_SURE : SNIFF_NO;
}

static bool load_surveyed(const Load *load, const PerfFile *file, Survey *survey, Error *error) {
    features_describe(file, load->builder);
    builder_source(load->builder)->recorded_at = file->streams.items[0].input->modified_at;
    survey_report(survey, file, load->builder);
    Tasks tasks;
    tasks_build(&tasks, load, file, survey);
    bool loaded = samples_read(load, file, survey, &tasks, error);
    tasks_free(&tasks);
    for (size_t i = 0; loaded && i < file->members.count; i++)
        loaded = input_intact(file->members.items[i], error);
    return loaded;
}

static bool load_perf(const Load *load, Error *error) {
    PerfFile file;
    Survey survey = {0};
    bool loaded = file_open(&file, load->input, error) && survey_read(&survey, &file, load->progress, error) &&
                  load_surveyed(load, &file, &survey, error);
    survey_free(&survey);
    file_close(&file);
    return loaded;
}

const Format perf_format = {
    .name = "perf",
    .summary = "perf.data from Linux perf",
    .sniff = sniff_perf,
    .load = load_perf,
};
