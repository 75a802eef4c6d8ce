#include "loaders/formats/svg/svg_data.h"

#include "loaders/input/numbers.h"

void svg_data_read_frame(SvgData *data, Frames *frames, Str line) {
    LocationId location = frames_parse(frames, str_cut(&line, '\t'));
    vec_push(&data->locations, location);
}

static bool take_weight(Str *line, double *weight) {
    return number_parse(&(NumberStyle){.points = 1}, str_cut(line, ' '), false, weight) == NUMBER_OK;
}

void svg_data_read_node(SvgData *data, Frames *frames, Str line) {
    uint32_t depth, frame;
    double self, before = 0;
    bool ok = number_parse_id(str_cut(&line, ' '), &depth) && number_parse_id(str_cut(&line, ' '), &frame) &&
              take_weight(&line, &self) && depth <= data->path.count && frame < data->locations.count;
    bool is_diff = line.len > 0;
    if (!ok || (is_diff && !take_weight(&line, &before))) {
        data->bad_lines++;
        return;
    }
    data->path.count = depth;
    StackId stack = builder_stack(frames->builder, depth ? vec_last(&data->path) : NO_ID, data->locations.items[frame]);
    vec_push(&data->path, stack);
    data->counts.is_diff |= is_diff;
    bool counts_samples = data->unit == UNIT_SAMPLES;
    stack_sums_add(&data->counts.before, (StackSum){stack, NO_ID, before, counts_samples ? tally_round(before) : 1, 0});
    stack_sums_add(&data->counts.after, (StackSum){stack, NO_ID, self, counts_samples ? tally_round(self) : 1, 0});
}

bool svg_data_finish(SvgData *data, Frames *frames) {
    bool has_stacks = !counts_empty(&data->counts);
    if (has_stacks)
        counts_finish(&data->counts, frames, data->event.len ? strbuf_str(&data->event) : STR("samples"), data->unit);
    if (data->bad_lines)
        builder_note(frames->builder, "Damaged rows of the flame graph's data were skipped: %zu.", data->bad_lines);
    vec_free(&data->locations);
    vec_free(&data->path);
    strbuf_free(&data->event);
    return has_stacks;
}
