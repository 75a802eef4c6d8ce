// WPA's flat export: a whole stack in each row, from the root, joined by slashes. A row without one is a subtotal.
#include "core/base/bounds.h"
#include "loaders/formats/tables/wpa_table.h"

// What the subtotal rows claim for one process, and what its other rows hold.
typedef struct {
    Owner owner;
    Amount subtotal, listed;
} Group;

typedef struct {
    Table table;
    TreeRows rows;
    Owner owner;
    VEC(Group) groups;
    IdMap group_index;
    size_t stacks, subtotals;
    bool timed; // Each row is one sample with its time, and is not summed.
    EventId count_event, time_event;
} Reader;

static Sniff wpa_csv_sniff(const Input *input) {
    WpaLayout layout = wpa_table_layout(input);
    if (layout == WPA_FLAT)
        return SNIFF_LIKELY;
    return layout == WPA_WITHOUT_STACKS ? SNIFF_MAYBE : SNIFF_NO;
}

// Does a frame with a module start here?
static bool starts_frame(Str rest) {
    Str next = str_slice(rest, 0, 260);
    next = str_cut(&next, '/');
    size_t bang = str_find_char(next, '!');
    return bang != STR_NOT_FOUND && (bang == 1 || spelling_is_windows_file(str_slice(next, 0, bang)));
}

// A slash is part of a name in "n/a", in operator/ and inside brackets, as in <lambda at src/a.cpp>.
static Str take_frame(Str *stack) {
    size_t depth = 0, end = 0;
    for (; end < stack->len; end++) {
        char byte = stack->ptr[end];
        if (byte == '<' || byte == '(')
            depth++;
        if (depth && (byte == '>' || byte == ')'))
            depth--;
        if (byte != '/')
            continue;
        Str name = str_slice(*stack, 0, end), rest = str_skip(*stack, end + 1);
        bool inside = depth || str_ends(name, "operator") || str_ends(name, "operator ") ||
                      (str_is(name, "n") && (str_is(rest, "a") || str_starts(rest, "a/")));
        if (!inside || starts_frame(rest))
            break;
    }
    Str frame = str_slice(*stack, 0, end);
    *stack = str_skip(*stack, end + 1);
    return frame;
}

static StackId read_stack(Frames *frames, Str text) {
    StackId stack = NO_ID;
    str_eat(&text, "[Root]/");
    for (size_t depth = 0; text.len && depth <= LIMIT_STACK_DEPTH; depth++) {
        Str frame = take_frame(&text);
        if (frame.len && !str_ends(frame, "<itself>"))
            stack = builder_stack(frames->builder, stack, frames_parse_in_stack(frames, frame, text.len > 0));
    }
    return stack;
}

static Group *find_group(Reader *reader) {
    Owner owner = {.process = reader->owner.process, .pid = reader->owner.pid, .tid = NO_ID};
    uint64_t key = hash_pair(builder_string(reader->rows.frames->builder, owner.process), owner.pid);
    uint32_t id = idmap_intern(&reader->group_index, key, (uint32_t)reader->groups.count);
    if (id == reader->groups.count)
        vec_push(&reader->groups, (Group){.owner = owner});
    return &reader->groups.items[id];
}

static void add_timed(Reader *reader, StackId stack, ThreadId thread, Amount amount, double time) {
    Builder *builder = reader->rows.frames->builder;
    Sample sample = {.stack = stack, .thread = thread, .weight = amount.count, .merged = tally_round(amount.count)};
    sample.time = tally_round(time * table_time_unit(&reader->table, WPA_TIMESTAMP, 1e9));
    builder_sample(builder, reader->count_event, &sample);
    sample.weight = amount.time;
    if (reader->time_event != NO_ID)
        builder_sample(builder, reader->time_event, &sample);
}

static void add_stack(Reader *reader, Str text, Amount amount) {
    Frames *frames = reader->rows.frames;
    double time = 0;
    if (reader->timed && !table_number(&reader->table, WPA_TIMESTAMP, &time))
        return;
    TreeRow row = {.stack = read_stack(frames, text), .self = amount, .has_self = true};
    row.thread = roots_thread(frames->builder, &reader->owner);
    if (reader->timed) {
        add_timed(reader, row.stack, row.thread, amount, time);
    } else {
        tree_rows_add(&reader->rows, &row);
        tree_rows_parent(&reader->rows, 0);
    }
    Group *group = find_group(reader);
    group->listed = (Amount){group->listed.count + amount.count, group->listed.time + amount.time};
    reader->stacks++;
}

static void read_row(Reader *reader) {
    Amount amount;
    bool names_process, names_thread;
    if (!wpa_table_amount(&reader->table, &amount))
        return;
    wpa_table_owner(&reader->table, reader->rows.frames->builder, &reader->owner, &names_process, &names_thread);
    Str stack = table_cell(&reader->table, WPA_STACK).text;
    if (stack.len && !str_is(stack, "[Root]") && !str_is_nocase(stack, "Total")) {
        add_stack(reader, stack, amount);
        return;
    }
    reader->subtotals++;
    // A sum over all processes has no process id. Subtotals may nest, so the largest is the process's.
    if (names_process && reader->owner.pid != NO_ID) {
        Group *group = find_group(reader);
        group->subtotal = (Amount){MAX(group->subtotal.count, amount.count), MAX(group->subtotal.time, amount.time)};
    }
}

// A process that was not expanded has only its subtotal, which must not be lost.
static void add_unlisted(Reader *reader) {
    for (size_t i = 0; i < reader->groups.count && !reader->timed; i++) {
        const Group *group = &reader->groups.items[i];
        Amount rest = {group->subtotal.count - group->listed.count, group->subtotal.time - group->listed.time};
        bool has_counts = table_has(&reader->table, WPA_COUNT);
        if (has_counts ? rest.count <= 0 : rest.time <= group->subtotal.time / 100)
            continue;
        ThreadId thread = roots_thread(reader->rows.frames->builder, &group->owner);
        tree_rows_add(&reader->rows, &(TreeRow){.stack = NO_ID, .thread = thread, .total = rest, .has_total = true});
        tree_rows_parent(&reader->rows, 0);
    }
}

// With a Count column, a row's time stamp is only that of one of its samples.
static void choose_timing(Reader *reader, Builder *builder) {
    const Table *table = &reader->table;
    reader->timed = table_has(table, WPA_TIMESTAMP) && !table_has(table, WPA_COUNT);
    if (!reader->timed)
        return;
    reader->count_event = builder_event(builder, STR("samples"), UNIT_SAMPLES, EVENT_HAS_TIME);
    reader->time_event = NO_ID;
    if (table_has(table, WPA_WEIGHT))
        reader->time_event =
            builder_event(builder, STR("cpu-time"), UNIT_NANOSECONDS, EVENT_HAS_TIME | EVENT_PREFERRED);
}

static bool wpa_csv_load(const Load *load, Error *error) {
    Reader reader = {.owner = OWNER_UNKNOWN};
    Table *table = &reader.table;
    if (!wpa_table_open(table, load, error))
        return false;
    Frames frames = frames_open(load);
    reader.rows = wpa_table_rows(table, &frames);
    choose_timing(&reader, load->builder);
    while (table_next(table))
        read_row(&reader);
    add_unlisted(&reader);
    tree_rows_finish(&reader.rows);
    if (!reader.timed)
        wpa_table_emit(table, &reader.rows);
    if (reader.subtotals)
        builder_fact(load->builder, "Subtotal rows", "%zu, not counted again", reader.subtotals);

    bool ok = reader.stacks || lines_fail_empty(&table->lines, "rows with a stack",
                                                "in WPA, export CPU Usage (Sampled) from a trace with stacks", error);
    vec_free(&reader.groups);
    idmap_free(&reader.group_index);
    tree_rows_free(&reader.rows);
    frames_close(&frames);
    return table_close(table, load->builder, error) && ok;
}

const Format wpa_csv_format = {
    .name = "wpa-csv", .summary = "WPA's flat CSV with a Stack column", .sniff = wpa_csv_sniff, .load = wpa_csv_load};
