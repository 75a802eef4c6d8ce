#include "core/report/parts.h"
#include "core/report/reports.h"

// Past this many levels indentation starts again at the margin, so that the names keep their room.
enum {
    MOST_LEVELS_DRAWN = 12
};

// The children of a branch that are still to be visited.
typedef struct {
    BranchId first, next, end;
    uint32_t large,
        small;    // Those still to be printed one by one, and those below the threshold, which are summed last.
    bool forks;   // There are several rows, so they are indented. An only child is marked, and not indented.
    size_t depth; // Of indentation.
} Level;

typedef struct {
    const Printer *printer;
    Outline *outline;
    CostTable table;
    double threshold;
    VEC(Level) levels;
    IdVec forks; // The level that makes each step of indentation.
    size_t rows;
} Walk;

static bool is_small(const Walk *walk, BranchId id) {
    return analysis_is_below(walk->table.analysis, outline_branch(walk->outline, id).cost, walk->threshold);
}

static void descend(Walk *walk, BranchId id) {
    Children children = outline_children(walk->outline, id);
    Level level = {.first = children.first, .next = children.first, .end = children.first + children.count};
    for (BranchId child = level.first; child < level.end; child++)
        if (is_small(walk, child))
            level.small++;
    level.large = children.count - level.small;
    level.forks = children.count > 1 && level.large > 0;
    if (walk->levels.count)
        level.depth = vec_last(&walk->levels).depth + (level.forks ? 1 : 0);
    if (level.forks && walk->levels.count) {
        walk->forks.count = level.depth - 1;
        vec_push(&walk->forks, (uint32_t)walk->levels.count);
    }
    vec_push(&walk->levels, level);
}

static void add_indent(const Walk *walk, StrBuf *line) {
    typedef struct {
        const char *trunk, *fork, *last_fork, *below;
    } Glyphs;
    Glyphs glyphs = walk->printer->ascii ? (Glyphs){"| ", "+ ", "` ", "\\ "} : (Glyphs){"│ ", "├ ", "└ ", "↳ "};
    size_t depth = vec_last(&walk->levels).depth;
    size_t left_out = depth ? (depth - 1) / MOST_LEVELS_DRAWN * MOST_LEVELS_DRAWN : 0;
    if (left_out)
        strbuf_printf(line, "+%zu ", left_out);
    for (size_t step = left_out; step < depth; step++) {
        size_t i = walk->forks.items[step];
        const Level *level = &walk->levels.items[i];
        bool has_more = level->large > 0 || level->small > 0;
        if (i + 1 == walk->levels.count)
            strbuf_add_text(line, has_more ? glyphs.fork : glyphs.last_fork);
        else
            strbuf_add_text(line, has_more ? glyphs.trunk : "  ");
    }
    if (walk->levels.count > 1 && !vec_last(&walk->levels).forks)
        strbuf_add_text(line, glyphs.below);
}

static FoldMark fold_of(const Outline *outline, const Branch *branch) {
    const FoldMark *folds = outline_analysis(outline)->folds;
    return folds && outline_direction(outline) == OUTLINE_TOP_DOWN ? folds[branch->node] : (FoldMark){0};
}

static void print_branch(const Walk *walk, const Branch *branch) {
    StrBuf line = {0};
    parts_add_costs(&walk->table, branch, &line);
    add_indent(walk, &line);
    parts_print_folded(walk->printer, &line, outline_analysis(walk->outline), branch->function, branch->flags,
                       fold_of(walk->outline, branch));
    strbuf_free(&line);
}

static void print_small(const Walk *walk, Level *level) {
    uint32_t count = level->small;
    level->small = 0;
    Branch sum = {0};
    for (BranchId id = level->first; id < level->end; id++) {
        Branch branch = outline_branch(walk->outline, id);
        if (is_small(walk, id) && !(branch.flags & FRAME_PARALLEL))
            costs_add(&sum.cost, branch.cost);
    }
    StrBuf line = {0};
    parts_add_costs(&walk->table, &sum, &line);
    add_indent(walk, &line);
    printer_line(walk->printer, "%s[%u smaller]", strbuf_text(&line), count);
    strbuf_free(&line);
}

static void write_branch(JsonWriter *json, const Outline *outline, const Branch *branch) {
    const Analysis *analysis = outline_analysis(outline);
    FoldMark fold = fold_of(outline, branch);
    jsonw_begin_object(json, NULL);
    jsonw_integer(json, "depth", branch->depth - 1);
    parts_write_function(json, analysis_symbols(analysis), branch->function, branch->flags);
    parts_write_costs(json, analysis, branch->cost, branch->calls, branch->memory);
    jsonw_bool(json, "inlined", branch->flags & FRAME_INLINED);
    if (fold.depth)
        jsonw_integer(json, "recursion_depth", fold.depth);
    if (fold.is_inner)
        jsonw_bool(json, "again", true);
    jsonw_end_object(json);
}

static void visit_all(Walk *walk, JsonWriter *json) {
    descend(walk, 0);
    while (walk->levels.count) {
        Level *level = &vec_last(&walk->levels);
        if (level->large == 0) {
            if (!json && level->small > 0)
                print_small(walk, level);
            walk->levels.count--;
            continue;
        }
        if (walk->printer->limit && walk->rows == walk->printer->limit) {
            if (!json)
                printer_line(walk->printer, "The tree goes on; --limit shows more.");
            return;
        }
        while (is_small(walk, level->next))
            level->next++;
        level->large--;
        BranchId id = level->next++;
        Branch branch = outline_branch(walk->outline, id);
        if (json)
            write_branch(json, walk->outline, &branch);
        else
            print_branch(walk, &branch);
        walk->rows++;
        descend(walk, id);
    }
}

void report_tree(const Printer *printer, Analysis *analysis, Direction direction, double threshold) {
    Walk walk = {printer, outline_new(analysis, direction), parts_table(analysis, direction), .threshold = threshold};
    if (printer->json) {
        JsonWriter json = parts_begin_json(printer, analysis);
        jsonw_begin_array(&json, "nodes");
        visit_all(&walk, &json);
        jsonw_end_array(&json);
        jsonw_end_object(&json);
    } else {
        parts_print_header(printer, analysis);
        parts_print_titles(printer, &walk.table, "");
        visit_all(&walk, NULL);
    }
    vec_free(&walk.levels);
    vec_free(&walk.forks);
    outline_free(walk.outline);
}
