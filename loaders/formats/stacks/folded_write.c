#include "loaders/formats/stacks/folded_write.h"

#include "core/model/units.h"
#include "loaders/formats/common/speller.h"

static void write_line(FILE *out, Str stack, Costs cost, size_t series_count) {
    fwrite(stack.ptr, 1, stack.len, out);
    for (size_t i = series_count; i-- > 0;)
        fprintf(out, " %s", units_exact(cost.of[i].self).text);
    fputc('\n', out);
}

bool folded_write(Analysis *analysis, FILE *out, Progress *progress, Error *error) {
    const Shape *shape = analysis->shape;
    Speller speller = speller_open(analysis);
    size_t *lengths = memory_zeroed(shape->count, sizeof *lengths); // Of each node's stack, as text.
    StrBuf stack = {0};
    progress_begin(progress, "Writing stacks", shape->count);
    for (NodeId node = 0; node < shape->count && progress_set(progress, node); node++) {
        Costs cost = analysis_cost(analysis, node);
        if (node) {
            strbuf_truncate(&stack, lengths[shape->parent[node]]);
            if (stack.len)
                strbuf_add_char(&stack, ';');
            speller_add_node(&speller, node, &stack);
            lengths[node] = stack.len;
        }
        if (costs_have_self(cost))
            write_line(out, node ? strbuf_str(&stack) : STR("all"), cost, analysis->series_count);
    }
    strbuf_free(&stack);
    free(lengths);
    speller_close(&speller);
    return !progress_cancelled(progress) || error_set_cancelled(error);
}
