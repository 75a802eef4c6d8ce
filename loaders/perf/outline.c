#include "loaders/perf/outline.h"

#include "loaders/perf/survey.h"

static void add_programs(Outline *outline, const Changes *changes) {
    for (size_t i = 0; i < changes->list.count; i++) {
        const Change *change = &changes->list.items[i];
        if (change->kind == CHANGE_MAP_CODE && change->map.build_id)
            (void)strpool_add(&outline->programs, changes_text(changes, change));
    }
}

Outline outline_read(const char *path) {
    Outline outline = {0};
    Error error = {0};
    Input *input = input_open_regular(path, &error);
    if (!input)
        return outline;
    PerfFile file;
    Survey survey = {0};
    if (file_open(&file, input, &error) && survey_read(&survey, &file, NULL, &error)) {
        add_programs(&outline, &survey.changes);
        outline.user_only = file_is_user_only(&file);
    }
    survey_free(&survey);
    file_close(&file);
    input_close(input);
    return outline;
}
