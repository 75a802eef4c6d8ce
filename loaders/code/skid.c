#include "loaders/code/skid.h"

Credit skid_credit(const Analysis *analysis, const Hit *hit, const Routine *routine, const DataAccess *accesses,
                   uint32_t sampled) {
    bool exact = analysis_event(analysis)->flags & EVENT_EXACT_IP ||
                 analysis_recording(analysis)->locations.items[hit->location].flags & LOCATION_EXACT_IP;
    if (exact || !routine->graph.blocks.count)
        return (Credit){sampled, accesses[sampled].reason, exact};
    // Where no function is known, decoding begins at the sample, which is no sign that a call led there.
    if (!routine->is_bounded && sampled == 0)
        return (Credit){NO_ID, UNTYPED_SKID, false};
    uint32_t blamed = sampled;
    switch (flow_blame(&routine->graph, &routine->instructions, sampled, hit->samples, &blamed)) {
    case BLAME_ONE:
        return (Credit){blamed, accesses[blamed].reason, false};
    case BLAME_CALL:
        return (Credit){NO_ID, UNTYPED_CALL, false};
    case BLAME_ANY_OF_PLAIN:
        return (Credit){NO_ID, UNTYPED_NOT_MEMORY, false};
    default:
        return (Credit){NO_ID, UNTYPED_SKID, false};
    }
}

const char *skid_caveat(const Event *event) {
    if (event->flags & EVENT_TIMER)
        return "Data costs are estimates: a timer sample counts for the instruction before it.";
    return "Data costs are rough estimates: this event's samples can land several instructions late. Add :pp to it.";
}
