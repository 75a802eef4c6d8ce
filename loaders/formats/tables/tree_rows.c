#include "loaders/formats/tables/tree_rows.h"

static void tally_amount(TreeRows *tree, StackId stack, ThreadId thread, Amount amount, uint64_t calls) {
    uint64_t samples = MAX(tally_round(amount.count), 1);
    stack_sums_add(&tree->counts, (StackSum){stack, thread, amount.count, samples, tree->has_counts ? calls : 0});
    stack_sums_add(&tree->times, (StackSum){stack, thread, amount.time, samples, calls});
}

static void account_for_rest(TreeRows *tree, const OpenRow *open) {
    const TreeRow *row = &open->row;
    Amount rest = {row->total.count - row->self.count - open->children.count,
                   row->total.time - row->self.time - open->children.time};
    double size = tree->has_counts ? rest.count : rest.time;
    double tolerance = tree->has_counts ? 0.5 : tree->rounding * (double)(open->child_count + 2);
    if (size < -tolerance)
        tree->overfull++;
    if (size <= tolerance)
        return;
    tree->incomplete++;
    tally_amount(tree, frames_left_out(tree->frames, row->stack), row->thread, (Amount){rest.count, MAX(rest.time, 0)},
                 0);
}

static void end_row(TreeRows *tree) {
    OpenRow open = vec_pop(&tree->open);
    TreeRow *row = &open.row;
    if (!row->has_self && !open.child_count && row->stack != NO_ID)
        row->self = row->total;
    else if (row->has_total)
        account_for_rest(tree, &open);
    tally_amount(tree, row->stack, row->thread, row->self, row->stack != NO_ID ? row->calls : 0);
}

TreeRow *tree_rows_parent(TreeRows *tree, size_t level) {
    while (tree->open.count && vec_last(&tree->open).row.level >= level)
        end_row(tree);
    return tree->open.count ? &vec_last(&tree->open).row : NULL;
}

void tree_rows_add(TreeRows *tree, const TreeRow *row) {
    if (tree->open.count) {
        OpenRow *parent = &vec_last(&tree->open);
        parent->children.count += row->total.count;
        parent->children.time += row->total.time;
        parent->child_count++;
    }
    vec_push(&tree->open, (OpenRow){.row = *row});
    tree->rows++;
}

void tree_rows_finish(TreeRows *tree) {
    tree_rows_parent(tree, 0);
    Builder *builder = tree->frames->builder;
    if (tree->incomplete)
        builder_note(builder,
                     "Rows that cost more than the rows listed under them: %zu. The rest is shown as "
                     "[rows left out].",
                     tree->incomplete);
    if (tree->overfull)
        builder_note(builder,
                     "Rows that cost less than the rows listed under them: %zu. Their totals here are the "
                     "sums of their children.",
                     tree->overfull);
}

void tree_rows_emit(const TreeRows *tree, const char *time_event, Unit time_unit, uint32_t time_flags) {
    Builder *builder = tree->frames->builder;
    uint32_t flags = tree->frames->marks_broken ? EVENT_KNOWS_ROOTS : 0;
    if (tree->has_counts)
        stack_sums_emit(&tree->counts, builder,
                        builder_event(builder, STR("samples"), UNIT_SAMPLES, flags | EVENT_PREFERRED));
    if (time_event)
        stack_sums_emit(&tree->times, builder,
                        builder_event(builder, str_from(time_event), time_unit, flags | time_flags));
}

void tree_rows_free(TreeRows *tree) {
    vec_free(&tree->open);
    stack_sums_free(&tree->counts);
    stack_sums_free(&tree->times);
}
