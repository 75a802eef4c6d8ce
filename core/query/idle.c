#include "core/query/idle.h"

// Some formats leave out the ids, and Linux may add the CPU, as in "swapper/3".
static bool thread_is_idle(const Recording *recording, const Thread *thread) {
    Str name = strpool_str(&recording->strings, thread->process);
    name = str_cut(&name, '/');
    return (thread->pid == 0 || thread->pid == NO_ID) && (str_is(name, "swapper") || str_is(name, "Idle"));
}

NodeId idle_node(const Analysis *analysis) {
    const Recording *recording = analysis_recording(analysis);
    for (ThreadId id = 0; id < recording->threads.count; id++) {
        if (!thread_is_idle(recording, &recording->threads.items[id]))
            continue;
        ThreadFunctions rows = analysis_symbols(analysis)->threads[id];
        NodeId node = analysis_heaviest_node(analysis, query_heading(&analysis->query, rows));
        if (node != NO_ID && analysis->main.weights.total[node] >= analysis_selected(analysis) / 10)
            return node;
    }
    return NO_ID;
}
