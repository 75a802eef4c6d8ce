#include "loaders/formats/perf/callchains.h"

enum {
    FEWEST_SLOTS = 1 << 10,
    MOST_SLOTS = 1 << 22,
    ROOT_REACH = 4, // How many stray frames may follow the start code.
    SMALLEST_LBR = 8,
};

typedef enum {
    QUESTION_STARTS_THREAD,
    QUESTION_TAKES_RETURN
} Question;

typedef struct {
    Cause cause;
    ModuleId blamed;
    bool undecided;
} Verdict;

static uint16_t leaf_flags(const PerfSample *sample) {
    return sample->misc & MISC_EXACT_IP ? LOCATION_EXACT_IP : 0;
}

static uint16_t entry_flags(const PerfSample *sample, ChainEntry entry, bool is_leaf) {
    if (entry.returns)
        return LOCATION_RETURN;
    return is_leaf ? leaf_flags(sample) : 0;
}

// A return address is moved back into its call.
static uint64_t entry_address(ChainEntry entry) {
    return entry.returns ? entry.address - 1 : entry.address;
}

static void locate_system(Callchains *walked, const PerfSample *sample, const TaskView *view, IdVec *locations) {
    for (size_t i = 0; i < walked->chain.system.count; i++) {
        ChainEntry entry = walked->chain.system.items[i];
        uint16_t flags = entry_flags(sample, entry, i == 0);
        vec_push(locations, locator_find(walked->locator, view, entry.mode, entry_address(entry), flags));
    }
}

// `stack` with the frames of `locations` on top.
static StackId add_locations(const Callchains *walked, StackId stack) {
    for (size_t i = walked->locations.count; i--;)
        stack = builder_stack(walked->locator->builder, stack, walked->locations.items[i]);
    return stack;
}

StackId callchains_add_system_frames(Callchains *walked, const PerfAttr *attr, const PerfSample *sample,
                                     const TaskView *view, StackId user) {
    chain_decode(&walked->chain, attr, sample, walked->deferred);
    walked->locations.count = 0;
    locate_system(walked, sample, view, &walked->locations);
    return add_locations(walked, user);
}

// On aarch64 a leaf keeps its return address in the link register, so the chain skips its caller. perf samples that
// register for this purpose.
static void restore_leaf_caller(Callchains *walked, const PerfAttr *attr, const PerfSample *sample,
                                const TaskView *view) {
    ChainEntries *user = &walked->chain.user;
    const Mapping *leaf = locator_mapping(walked->locator, view, user->items[0].address);
    if (!leaf || !walked->machine || sample->register_abi != REGISTERS_64_BIT)
        return;
    Registers registers;
    machine_read_registers(walked->machine, attr->user_registers, sample->registers, &registers);
    const UnwindSite *site = code_site(walked->code, leaf->module, user->items[0].address + leaf->bias, false);
    unsigned link = rule_link_register(walked->machine, &site->rule);
    if (!registers_know(&registers, link))
        return;
    ChainEntry caller = {registers.value[link] & walked->machine->address_mask, MODE_USER, true};
    vec_push(user, caller);
    memmove(user->items + 2, user->items + 1, (user->count - 2) * sizeof caller);
    user->items[1] = caller;
}

// Stops before the first return address that is in no code.
static void locate_user(Callchains *walked, const PerfSample *sample, const TaskView *view) {
    const Chain *chain = &walked->chain;
    for (size_t i = 0; i < chain->user.count; i++) {
        ChainEntry entry = chain->user.items[i];
        if (entry.returns) {
            entry.address &= walked->machine ? walked->machine->address_mask : UINT64_MAX;
            const Mapping *mapping = locator_mapping(walked->locator, view, entry.address - 1);
            if (!mapping)
                return;
            entry.returns = !code_is_planted(walked->code, mapping->module, entry.address + mapping->bias);
        }
        uint16_t flags = entry_flags(sample, entry, walked->locations.count == 0);
        LocationId location = locator_find(walked->locator, view, MODE_USER, entry_address(entry), flags);
        vec_push(&walked->locations, location);
    }
}

// Two bits hold each answer, plus one so that 0 is a question not yet asked.
static Answer ask(Callchains *walked, size_t index, Question question) {
    LocationId id = walked->locations.items[index];
    while (walked->answers.count <= id)
        vec_push(&walked->answers, 0);
    unsigned shift = 2 * question, stored = (unsigned)walked->answers.items[id] >> shift & 3u;
    if (stored)
        return (Answer)(stored - 1);
    const Location *location = &builder_recording(walked->locator->builder)->locations.items[id];
    bool returns = location->flags & LOCATION_RETURN;
    Answer answer = question == QUESTION_TAKES_RETURN ? ANSWER_YES : ANSWER_NO;
    if (location->module != NO_ID && question == QUESTION_STARTS_THREAD)
        answer = code_starts_thread(walked->code, location->module, location->address + returns, returns);
    else if (location->module != NO_ID && returns)
        answer = code_takes_return(walked->code, location->module, location->address + 1);
    walked->answers.items[id] |= (uint8_t)((answer + 1u) << shift);
    return answer;
}

// If the chain reaches start code, drops what follows that.
static bool trim_to_root(Callchains *walked, size_t first) {
    IdVec *locations = &walked->locations;
    for (size_t count = locations->count; count > first && locations->count - count <= ROOT_REACH; count--) {
        if (ask(walked, count - 1, QUESTION_STARTS_THREAD) == ANSWER_YES) {
            locations->count = count;
            return true;
        }
    }
    return false;
}

// A value that points into code and not after a call is a function pointer, or chance.
static void trim_false_returns(Callchains *walked, size_t first) {
    for (size_t i = first + 1; i < walked->locations.count; i++)
        if (ask(walked, i, QUESTION_TAKES_RETURN) == ANSWER_NO)
            walked->locations.count = i;
}

// Code that makes a stack of its own may end it with a return address of zero. That counts only in the frame record of
// a function which is known to keep one.
static bool returns_to_zero(Callchains *walked, size_t last, size_t first) {
    const ChainEntries *user = &walked->chain.user;
    const Location *location =
        &builder_recording(walked->locator->builder)->locations.items[walked->locations.items[last]];
    if (last - first + 1 >= user->count || user->items[last - first + 1].address || location->module == NO_ID)
        return false;
    const UnwindSite *site = code_site(walked->code, location->module, location->address + 1, true);
    return site->rule.kind == RULE_CALLED && !site->omits_frame_pointer;
}

// The user frames are the locations from `first` on.
static Verdict judge_user(Callchains *walked, const PerfAttr *attr, size_t first) {
    if (trim_to_root(walked, first))
        return (Verdict){CAUSE_NONE, NO_ID, false};
    bool by_hardware = attr_call_graph(attr) == CALL_GRAPH_LBR;
    if (!by_hardware)
        trim_false_returns(walked, first);
    if (trim_to_root(walked, first))
        return (Verdict){CAUSE_NONE, NO_ID, false};

    size_t depth = walked->chain.depth, last = walked->locations.count - 1;
    bool all_true = walked->locations.count - first == walked->chain.user.count;
    if (all_true && (by_hardware ? depth >= SMALLEST_LBR && !(depth & (depth - 1)) : depth >= attr->depth_limit)) {
        walked->depth_limit = MAX(walked->depth_limit, depth);
        return (Verdict){CAUSE_DEPTH_LIMIT, NO_ID, false};
    }
    ModuleId module = locator_module(walked->locator, walked->locations.items[last]);
    if (!by_hardware && last > first && returns_to_zero(walked, last, first))
        return (Verdict){CAUSE_NONE, NO_ID, false};
    // Start code calls other code, and is either in a system library or the true end of a chain.
    if (last > first && ask(walked, last, QUESTION_STARTS_THREAD) == ANSWER_UNKNOWN &&
        (all_true || code_is_system_library(walked->code, module)))
        return (Verdict){CAUSE_NONE, NO_ID, true};
    if (by_hardware || module == NO_ID)
        return (Verdict){CAUSE_BROKEN_STACK, NO_ID, false};
    return (Verdict){CAUSE_NO_FRAME_POINTERS, module, false};
}

// A thread of the kernel has no user frames, and nor has one that is ending.
static Verdict judge_system(Callchains *walked, const PerfAttr *attr) {
    const Chain *chain = &walked->chain;
    if (chain->user_part_lost || vec_last(&chain->system).mode != MODE_KERNEL)
        return (Verdict){CAUSE_BROKEN_STACK, NO_ID, false};
    if (chain->depth < attr->depth_limit)
        return (Verdict){CAUSE_NONE, NO_ID, false};
    walked->depth_limit = MAX(walked->depth_limit, chain->depth);
    return (Verdict){CAUSE_DEPTH_LIMIT, NO_ID, false};
}

static Verdict locate_and_judge(Callchains *walked, const PerfAttr *attr, const PerfSample *sample, TaskView view) {
    const Chain *chain = &walked->chain;
    CallGraph graph = attr_call_graph(attr);
    locate_system(walked, sample, &view, &walked->locations);
    size_t first = walked->locations.count;
    bool in_exec =
        first && chain->user.count && locator_undo_exec(walked->locator, &view, chain->user.items[0].address);
    if (chain->user.count && graph == CALL_GRAPH_FP)
        restore_leaf_caller(walked, attr, sample, &view);
    locate_user(walked, sample, &view);

    if (graph == CALL_GRAPH_NONE || (graph == CALL_GRAPH_FP && attr->without_user_chain))
        return (Verdict){CAUSE_NO_CALL_GRAPH, NO_ID, false};
    if (walked->locations.count == first)
        return first ? judge_system(walked, attr) : (Verdict){CAUSE_BROKEN_STACK, NO_ID, false};
    if (in_exec || chain->user_part_lost || graph == CALL_GRAPH_DWARF)
        return (Verdict){CAUSE_BROKEN_STACK, NO_ID, false};
    return judge_user(walked, attr, first);
}

static CallchainStack make_stack(Callchains *walked, const PerfAttr *attr, const PerfSample *sample,
                                 const TaskView *view) {
    Builder *builder = walked->locator->builder;
    chain_decode(&walked->chain, attr, sample, walked->deferred);
    if (walked->chain.user_part_lost)
        walked->deferred->missed = true;
    walked->locations.count = 0;
    Verdict verdict = locate_and_judge(walked, attr, sample, *view);
    if (!walked->locations.count)
        return (CallchainStack){NO_ID, false};
    StackId stack = verdict.cause ? builder_broken_root(builder, verdict.cause, verdict.blamed) : NO_ID;
    return (CallchainStack){add_locations(walked, stack), verdict.undecided};
}

static inline void fingerprint_add(Fingerprint *print, uint64_t word) {
    uint64_t low = (print->low ^ word) * 0x9e3779b97f4a7c15u, high = (print->high + word) * 0xbf58476d1ce4e5b9u;
    *print = (Fingerprint){low ^ low >> 32, high ^ high >> 29};
}

Fingerprint callchains_fingerprint(const Callchains *walked, const PerfAttr *attr, const PerfSample *sample,
                                   const TaskView *view) {
    if (attr->branch_sample_type & BRANCH_CALL_STACK || walked->deferred->chains.count)
        return (Fingerprint){0};
    Fingerprint print = {1, 1};
    fingerprint_add(&print, hash_pair(sample->attr, sample->misc));
    fingerprint_add(&print, hash_pair(view->user, view->kernel));
    fingerprint_add(&print, hash_pair(view->before_exec, view->jit));
    fingerprint_add(&print, sample->ip);
    for (Cursor words = sample->chain; cursor_left(&words);)
        fingerprint_add(&print, cursor_u64(&words));
    for (Cursor words = sample->registers; cursor_left(&words);)
        fingerprint_add(&print, cursor_u64(&words));
    print.high |= 1;
    return print;
}

// The slot that holds the fingerprint, or else the empty one in which it belongs.
static KnownChain *find_slot(const Callchains *walked, Fingerprint print) {
    for (size_t index = print.low;; index++) {
        KnownChain *slot = &walked->known[index & (walked->known_slots - 1)];
        if (!slot->print.high || (slot->print.high == print.high && slot->print.low == print.low))
            return slot;
    }
}

bool callchains_recall(const Callchains *walked, Fingerprint print, CallchainStack *result) {
    if (!walked->known || !print.high)
        return false;
    const KnownChain *slot = find_slot(walked, print);
    *result = slot->result;
    return slot->print.high;
}

static bool make_room_to_remember(Callchains *walked) {
    KnownChain *old = walked->known;
    size_t old_slots = walked->known_slots;
    if (walked->known_count * 8 < old_slots * 5)
        return true;
    if (old_slots == MOST_SLOTS)
        return false;
    walked->known_slots = MAX(FEWEST_SLOTS, 2 * old_slots);
    walked->known = memory_zeroed(walked->known_slots, sizeof *old);
    for (size_t i = 0; i < old_slots; i++)
        if (old[i].print.high)
            *find_slot(walked, old[i].print) = old[i];
    free(old);
    return true;
}

CallchainStack callchains_stack(Callchains *walked, const PerfAttr *attr, const PerfSample *sample,
                                const TaskView *view, Fingerprint print) {
    CallchainStack result = make_stack(walked, attr, sample, view);
    if (print.high && make_room_to_remember(walked)) {
        *find_slot(walked, print) = (KnownChain){print, result};
        walked->known_count++;
    }
    return result;
}

void callchains_free(Callchains *walked) {
    chain_free(&walked->chain);
    vec_free(&walked->locations);
    vec_free(&walked->answers);
    free(walked->known);
}
