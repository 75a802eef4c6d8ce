// A call tree copied from WPA. Values are inclusive, and the Stack cell draws the tree:
//
//     [Root]
//       |- a          One bar: a child of the latest row without bars.
//       |    b        No "|-": the only child of the row above.
//       |    |- c
//       |    |- b<itself>
#include "loaders/formats/tables/wpa_table.h"

// Levels in the tree of rows. A frame's is its number of bars, and its distance down a chain of only children.
enum {
    LEVEL_PROCESS = 1,
    LEVEL_THREAD,
    LEVEL_ROOT
};

typedef struct {
    size_t bars, level;
} Drawn;

typedef struct {
    Table table;
    TreeRows tree;
    Owner owner;
    VEC(Drawn) path; // The open rows from the root of the stacks down.
    size_t orphans;
} Reader;

static Sniff wpa_tree_sniff(const Input *input) {
    return wpa_table_layout(input) == WPA_TREE ? SNIFF_SURE : SNIFF_NO;
}

// Takes the drawing off the cell. Returns whether it ends in "|-".
static bool take_drawing(Str *text, size_t *bars) {
    for (*bars = 0; str_eat(text, "|");) {
        ++*bars;
        bool branches = str_eat(text, "-");
        *text = str_trim(*text);
        if (branches)
            return true;
    }
    return false;
}

static void add_heading(Reader *reader, size_t level, Amount total) {
    ThreadId thread = roots_thread(reader->tree.frames->builder, &reader->owner);
    tree_rows_parent(&reader->tree, level);
    tree_rows_add(&reader->tree,
                  &(TreeRow){.level = level, .stack = NO_ID, .thread = thread, .total = total, .has_total = true});
    reader->path.count = 0;
    if (level == LEVEL_ROOT)
        vec_push(&reader->path, (Drawn){0, level});
}

// Finds the row's level, and says whether its parent is among the rows; an excerpt can start anywhere in the tree.
static bool place_row(Reader *reader, size_t bars, bool branches, size_t *level) {
    size_t parent_bars = branches ? bars - 1 : bars;
    while (reader->path.count && vec_last(&reader->path).bars > parent_bars)
        reader->path.count--;
    *level = (reader->path.count ? vec_last(&reader->path).level : LEVEL_ROOT) + 1;
    return reader->path.count ? vec_last(&reader->path).bars == parent_bars : bars == 0;
}

static void add_frame(Reader *reader, Str text, Amount total) {
    Frames *frames = reader->tree.frames;
    size_t bars;
    bool branches = take_drawing(&text, &bars);
    TreeRow row = {.thread = roots_thread(frames->builder, &reader->owner), .total = total, .has_total = true};
    bool has_parent = place_row(reader, bars, branches, &row.level);
    TreeRow *parent = tree_rows_parent(&reader->tree, row.level);
    if (str_eat_suffix(&text, "<itself>") && has_parent && parent && parent->stack != NO_ID) {
        parent->self = (Amount){parent->self.count + total.count, parent->self.time + total.time};
        parent->has_self = true;
        return;
    }
    StackId stack = parent ? parent->stack : NO_ID;
    if (!has_parent) {
        stack = frames_left_out(frames, stack);
        reader->orphans++;
    }
    row.stack = builder_stack(frames->builder, stack, frames_parse(frames, text));
    tree_rows_add(&reader->tree, &row);
    vec_push(&reader->path, (Drawn){bars, row.level});
}

// Some copies repeat the process and the thread on every row, and then they start no group.
static void read_row(Reader *reader) {
    Amount total;
    Str stack = table_cell(&reader->table, WPA_STACK).text;
    if (!wpa_table_amount(&reader->table, &total)) {
        if (!str_starts(stack, "|"))
            return;
        total = (Amount){0};
    }
    Owner before = reader->owner;
    bool names_process, names_thread;
    wpa_table_owner(&reader->table, reader->tree.frames->builder, &reader->owner, &names_process, &names_thread);
    bool new_process = before.pid != reader->owner.pid || !str_equal(before.process, reader->owner.process);
    if (new_process || before.tid != reader->owner.tid) {
        tree_rows_parent(&reader->tree, new_process ? LEVEL_PROCESS : LEVEL_THREAD);
        reader->path.count = 0;
    }
    if (str_is(stack, "[Root]")) {
        add_heading(reader, LEVEL_ROOT, total);
    } else if (str_is(stack, "n/a")) {
        reader->path.count = 0;
        tree_rows_parent(&reader->tree, LEVEL_ROOT);
        add_frame(reader, stack, total);
        reader->path.count = 0;
    } else if (stack.len) {
        add_frame(reader, stack, total);
    } else if (names_process || names_thread) {
        add_heading(reader, names_thread ? LEVEL_THREAD : LEVEL_PROCESS, total);
    }
}

static bool wpa_tree_load(const Load *load, Error *error) {
    Reader reader = {.owner = OWNER_UNKNOWN};
    Table *table = &reader.table;
    if (!wpa_table_open(table, load, error))
        return false;
    Frames frames = frames_open(load);
    reader.tree = wpa_table_rows(table, &frames);
    bool has_cost = table_has(table, WPA_COUNT) || table_has(table, WPA_WEIGHT) || table_has(table, WPA_SHARE);
    while (has_cost && table_next(table))
        read_row(&reader);
    tree_rows_finish(&reader.tree);
    wpa_table_emit(table, &reader.tree);
    if (reader.orphans)
        builder_note(load->builder, "Rows whose callers were not copied: %zu. They are under [rows left out].",
                     reader.orphans);
    builder_fact(load->builder, "Copied tree", "A row that was not expanded counts as its function's own cost.");

    bool ok = reader.tree.counts.rows.count || reader.tree.times.rows.count ||
              lines_fail_empty(&table->lines, has_cost ? "rows with a cost" : "Count or Weight column",
                               "in WPA, expand the stacks and copy the rows with their Count column", error);
    vec_free(&reader.path);
    tree_rows_free(&reader.tree);
    frames_close(&frames);
    return table_close(table, load->builder, error) && ok;
}

const Format wpa_tree_format = {
    .name = "wpa-tree", .summary = "a call tree copied from WPA", .sniff = wpa_tree_sniff, .load = wpa_tree_load};
