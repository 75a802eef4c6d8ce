#include "loaders/formats/tables/xperf_rows.h"

#include "loaders/input/numbers.h"

// SampledProfile, TimeStamp, Process Name ( PID), ThreadID, PrgrmCtr, CPU, ThreadStartImage!Function, Image!Function,
// Count, SampledProfile type
enum {
    TIME = 1,
    SAMPLE_PROCESS,
    SAMPLE_THREAD,
    SAMPLE_ADDRESS,
    SAMPLE_START_FRAME = 6,
    SAMPLE_CELLS = 9
};

// Stack, TimeStamp, ThreadID, No., Address, Image!Function
enum {
    STACK_THREAD = 2,
    STACK_NUMBER,
    STACK_ADDRESS,
    STACK_FRAME
};

static XperfRow row_type(Str name) {
    if (str_is_nocase(name, "Stack"))
        return XPERF_STACK;
    if (str_is_nocase(name, "SampledProfile") || str_is_nocase(name, "SampledProfileNmi"))
        return XPERF_SAMPLE;
    if (str_is(name, "I-Start"))
        return XPERF_IMAGE_LOAD;
    if (str_is(name, "I-DCStart") || str_is(name, "I-DCEnd") || str_is(name, "I-End"))
        return XPERF_IMAGE_LIST;
    return str_starts(name, "OS Version:") ? XPERF_SUMMARY : XPERF_OTHER;
}

// The type's name holds no delimiter, so whichever follows it is the row's.
static XperfRow split_any(Cells *cells, Str line) {
    size_t end = 0;
    line = str_trim(line);
    while (end < line.len && line.ptr[end] != ',' && line.ptr[end] != ';' && line.ptr[end] != '\t')
        end++;
    Str name = str_slice(line, 0, end);
    if (str_eat(&name, "\""))
        name = str_cut(&name, '"');
    XperfRow type = end < line.len ? row_type(str_trim(name)) : XPERF_OTHER;
    if (type != XPERF_OTHER)
        cells_split(cells, line, line.ptr[end] == ',' ? "," : line.ptr[end] == ';' ? ";" : "\t");
    return type;
}

static bool is_heading(const Cells *cells) {
    return str_is_nocase(cells_text(cells, TIME), "TimeStamp");
}

XperfRow xperf_rows_split(Cells *cells, Str line) {
    XperfRow type = split_any(cells, line);
    return type != XPERF_OTHER && is_heading(cells) ? XPERF_OTHER : type;
}

bool xperf_rows_recognise(const Input *input, bool *has_header) {
    Lines lines = lines_open_head(input);
    Cells cells = {0};
    XperfEvent event;
    bool has_rows = *has_header = false;
    for (Str line; !has_rows && !*has_header && lines_next(&lines, &line);) {
        XperfRow type = split_any(&cells, line);
        *has_header = str_starts(str_trim(line), "BeginHeader") || (type == XPERF_SAMPLE && is_heading(&cells));
        has_rows = type == XPERF_SAMPLE ? xperf_rows_sample(&cells, &event)
                                        : type == XPERF_STACK && xperf_rows_frame(&cells, &event);
    }
    lines_free(&lines);
    cells_free(&cells);
    return has_rows || *has_header;
}

static bool read_whole(const Cells *cells, size_t index, uint64_t *whole) {
    double value;
    if (number_parse(&(NumberStyle){0}, cells_text(cells, index), true, &value) != NUMBER_OK || value >= 0x1p53)
        return false;
    *whole = (uint64_t)value;
    return (double)*whole == value;
}

static bool read_common(const Cells *cells, size_t thread, size_t address, XperfEvent *event) {
    uint64_t tid;
    *event = (XperfEvent){.number = 1};
    if (cells->unclosed != STR_NOT_FOUND || !read_whole(cells, TIME, &event->time) || !read_whole(cells, thread, &tid))
        return false;
    event->tid = (uint32_t)MIN(tid, NO_ID);
    return number_parse_address(cells_text(cells, address), &event->address);
}

// Both function columns may hold commas. The second starts at the last cell that begins with an image's name.
static size_t find_second_frame(const Cells *cells, size_t end) {
    for (size_t index = end - 1; index > SAMPLE_START_FRAME + 1; index--) {
        Str function = cells_text(cells, index), image = str_cut(&function, '!');
        if (function.len && !str_contains(image, "::") && !str_ends(image, "operator"))
            return index;
    }
    return SAMPLE_START_FRAME + 1;
}

bool xperf_rows_sample(Cells *cells, XperfEvent *event) {
    size_t count = cells_filled(cells);
    if (count < SAMPLE_CELLS || !read_common(cells, SAMPLE_THREAD, SAMPLE_ADDRESS, event))
        return false;
    // Older versions end in the count, newer ones in the type after it.
    size_t end = number_like(cells_text(cells, count - 1)) ? count - 1 : count - 2;
    if (end <= SAMPLE_START_FRAME + 1 || !read_whole(cells, end, &event->number))
        return false;
    size_t first = find_second_frame(cells, end);
    cells_join(cells, first, end - first);
    event->process = cells_text(cells, SAMPLE_PROCESS);
    event->frame = cells_text(cells, first);
    return true;
}

bool xperf_rows_frame(Cells *cells, XperfEvent *event) {
    size_t count = cells_filled(cells);
    if (count <= STACK_FRAME || !read_common(cells, STACK_THREAD, STACK_ADDRESS, event))
        return false;
    cells_join(cells, STACK_FRAME, count - STACK_FRAME);
    event->frame = cells_text(cells, STACK_FRAME);
    return read_whole(cells, STACK_NUMBER, &event->number);
}
