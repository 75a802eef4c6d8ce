#include "loaders/code/skid.h"

bool skid_is_exact(const Event *event, const Location *location) {
    return event->flags & EVENT_EXACT_IP || location->flags & LOCATION_EXACT_IP;
}

Credit skid_credit(const Routine *routine, const DataAccess *accesses, uint32_t sampled, bool exact) {
    uint32_t blamed = sampled;
    if (exact || !routine->graph.blocks.count)
        return (Credit){sampled, accesses[sampled].reason};
    switch (flow_blame(&routine->graph, &routine->instructions, sampled, &blamed)) {
    case BLAME_ONE:
        return (Credit){blamed, accesses[blamed].reason};
    case BLAME_CALL:
        return (Credit){NO_ID, UNTYPED_CALL};
    case BLAME_ANY_OF_PLAIN:
        return (Credit){NO_ID, UNTYPED_NOT_MEMORY};
    default:
        return (Credit){NO_ID, UNTYPED_SKID};
    }
}

const char *skid_caveat(const Event *event) {
    if (event->flags & EVENT_TIMER)
        return "Data costs are estimates: a timer sample counts for the instruction before it.";
    return "Data costs are rough estimates: this event's samples can land several instructions late. Add :pp to it.";
}
