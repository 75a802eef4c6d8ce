#include "tui/views/view_table.h"

extern const View tree_view, callers_view, functions_view, flame_view, symbols_view, timeline_view, findings_view,
    types_view;
extern const View annotate_view, explain_view, waits_view, info_view, help_view;

const View *const view_table[VIEW_COUNT] = {
    [VIEW_TREE] = &tree_view,         [VIEW_CALLERS] = &callers_view, [VIEW_FUNCTIONS] = &functions_view,
    [VIEW_FLAME] = &flame_view,       [VIEW_SYMBOLS] = &symbols_view, [VIEW_TIMELINE] = &timeline_view,
    [VIEW_FINDINGS] = &findings_view, [VIEW_TYPES] = &types_view,     [VIEW_ANNOTATE] = &annotate_view,
    [VIEW_EXPLAIN] = &explain_view,   [VIEW_WAITS] = &waits_view,     [VIEW_INFO] = &info_view,
    [VIEW_HELP] = &help_view,
};
