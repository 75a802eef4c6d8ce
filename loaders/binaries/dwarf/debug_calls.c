#include "loaders/binaries/dwarf/debug_calls.h"

#include "core/base/bounds.h"
#include "loaders/binaries/dwarf/debug_ranges.h"

#include <dwarf.h>

typedef struct {
    const DebugUnit *unit;
    AddressRange code;
    const uint64_t *addresses;
    size_t count;

    DebugCalls found;
    AddressRanges ranges;
    uint64_t work; // Beyond the walk itself: bytes of range lists read, and addresses claimed.
} Walk;

// Makes the next call the innermost at the wanted addresses that the entry covers. Says whether there are any.
static bool claim_addresses(Walk *walk, const DebugEntry *entry) {
    walk->work += debug_ranges_read(walk->unit, entry, walk->code, &walk->ranges);
    uint64_t work_before = walk->work;
    for (size_t i = 0; i < walk->ranges.count; i++) {
        AddressRange range = walk->ranges.items[i];
        size_t at = address_rank(walk->addresses, walk->count, sizeof *walk->addresses, range.start - 1);
        for (; at < walk->count && walk->addresses[at] < range.end; at++, walk->work++)
            walk->found.innermost[at] = (uint32_t)walk->found.calls.count;
    }
    return walk->work > work_before;
}

// Returns the call that the entry's children lie in, or NO_ID if they are of no interest but as functions of their own.
static uint32_t visit(Walk *walk, Cursor *cursor, const Abbreviation *abbreviation, uint64_t offset, uint32_t caller) {
    bool is_function = abbreviation->tag == DW_TAG_subprogram;
    if (!is_function && (abbreviation->tag != DW_TAG_inlined_subroutine || caller == NO_ID)) {
        debug_unit_skip(walk->unit, cursor, abbreviation);
        return caller;
    }
    DebugEntry entry;
    debug_unit_read(walk->unit, cursor, abbreviation, &entry);
    uint32_t depth = is_function ? 0 : walk->found.calls.items[caller].depth + 1;
    // A call is kept even without addresses, as compilers sometimes give those inside it ranges that it lacks.
    if (depth >= LIMIT_INLINE_DEPTH || (!claim_addresses(walk, &entry) && is_function))
        return NO_ID;
    vec_push(&walk->found.calls, (DebugCall){offset, is_function ? NO_ID : caller, depth,
                                             (uint32_t)entry.values[ATTRIBUTE_CALL_FILE].number,
                                             .line = (uint32_t)entry.values[ATTRIBUTE_CALL_LINE].number});
    return (uint32_t)walk->found.calls.count - 1;
}

DebugCalls debug_calls_find(const DebugUnit *unit, AddressRange code, const uint64_t *addresses, size_t count) {
    Walk walk = {unit, code, addresses, count, .found.innermost = ids_new(count)};
    // Sound DWARF stays far below this. Entries that all share one long list, or cover everything, would not.
    uint64_t most_work = 8 * (uint64_t)(unit->file->ranges.size + unit->file->range_lists.size) +
                         2 * (uint64_t)LIMIT_INLINE_DEPTH * count;
    IdVec callers = {0}; // For each open entry.
    Cursor cursor = unit->entries;
    while (cursor_left(&cursor) && walk.work <= most_work) {
        uint64_t offset = cursor.position;
        const Abbreviation *abbreviation = debug_unit_next(unit, &cursor);
        if (!abbreviation) {
            if (callers.count > 0)
                callers.count--;
            continue;
        }
        uint32_t call = visit(&walk, &cursor, abbreviation, offset, callers.count ? vec_last(&callers) : NO_ID);
        if (abbreviation->has_children)
            vec_push(&callers, call);
    }
    walk.found.damaged = cursor.failed || cursor_left(&cursor);
    vec_free(&callers);
    vec_free(&walk.ranges);
    return walk.found;
}

void debug_calls_free(DebugCalls *calls) {
    vec_free(&calls->calls);
    free(calls->innermost);
}
