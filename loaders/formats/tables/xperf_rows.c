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
// Some dumps have several frames in a row, with or without the number and the addresses.
enum {
    STACK_THREAD = 2,
    STACK_NUMBER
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

static const char *delimiter_for(char byte) {
    if (byte == ',')
        return ",";
    return byte == ';' ? ";" : "\t";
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
        cells_split(cells, line, delimiter_for(line.ptr[end]));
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

static bool read_common(const Cells *cells, size_t thread, XperfEvent *event) {
    uint64_t tid;
    *event = (XperfEvent){.number = 1};
    if (cells->unclosed != STR_NOT_FOUND || !read_whole(cells, TIME, &event->time) || !read_whole(cells, thread, &tid))
        return false;
    event->tid = (uint32_t)MIN(tid, NO_ID);
    return true;
}

// A function's name may hold commas, so a frame goes on until a cell begins with an image's name.
static bool starts_frame(Str cell) {
    Str image = str_cut(&cell, '!');
    return cell.len && !str_contains(image, "::") && !str_ends(image, "operator");
}

static size_t find_second_frame(const Cells *cells, size_t end) {
    size_t index = end - 1;
    while (index > SAMPLE_START_FRAME + 1 && !starts_frame(cells_text(cells, index)))
        index--;
    return index;
}

bool xperf_rows_sample(Cells *cells, XperfEvent *event) {
    size_t count = cells_filled(cells);
    if (count < SAMPLE_CELLS || !read_common(cells, SAMPLE_THREAD, event) ||
        !number_parse_address(cells_text(cells, SAMPLE_ADDRESS), &event->address))
        return false;
    // Older versions end in the count, newer ones in the type after it.
    size_t end =
        number_like(cells_text(cells, count - 2)) || !number_like(cells_text(cells, count - 1)) ? count - 2 : count - 1;
    if (end <= SAMPLE_START_FRAME + 1 || !read_whole(cells, end, &event->number))
        return false;
    size_t first = find_second_frame(cells, end);
    cells_join(cells, first, end - first);
    event->process = cells_text(cells, SAMPLE_PROCESS);
    event->frame = cells_text(cells, first);
    return true;
}

static bool starts_with_address(const Cells *cells, size_t index, uint64_t *address) {
    return starts_frame(cells_text(cells, index + 1)) && number_parse_address(cells_text(cells, index), address);
}

bool xperf_rows_next_frame(Cells *cells, XperfEvent *event) {
    size_t count = cells_filled(cells), first = event->next_cell, end;
    uint64_t address;
    event->has_address = event->number && number_parse_address(cells_text(cells, first), &event->address);
    if (event->has_address)
        first++;
    if (first >= count)
        return false;
    for (end = first + 1; end < count; end++)
        if (starts_frame(cells_text(cells, end)) || (event->number && starts_with_address(cells, end, &address)))
            break;
    if (end - first > 1)
        cells_join(cells, first, end - first);
    event->frame = cells_text(cells, first);
    event->next_cell = first + 1;
    return true;
}

bool xperf_rows_frame(Cells *cells, XperfEvent *event) {
    if (!read_common(cells, STACK_THREAD, event))
        return false;
    bool is_numbered = !starts_frame(cells_text(cells, STACK_NUMBER));
    event->number = 0;
    event->next_cell = STACK_NUMBER + (size_t)is_numbered;
    return (!is_numbered || (read_whole(cells, STACK_NUMBER, &event->number) && event->number)) &&
           xperf_rows_next_frame(cells, event) && (event->has_address || starts_frame(event->frame));
}
