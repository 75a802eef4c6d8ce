#include "loaders/formats/perf/chain.h"

typedef struct DeferredChain {
    uint64_t cookie;
    uint32_t tid;
    size_t first, count;
} DeferredChain;

typedef struct {
    Chain *chain;
    CpuMode mode;
    bool starts_context; // The next address is where its context was interrupted.
    bool holds_only_ip;
} Decoder;

// Returns NULL, and a count of 0, if the chain has not come.
static const uint64_t *deferred_find(const Deferred *deferred, uint32_t tid, uint64_t cookie, size_t *count) {
    HashProbe probe = hashindex_probe(&deferred->index, hash_mix(cookie, tid));
    for (uint32_t id; hashindex_next(&deferred->index, &probe, &id);) {
        const DeferredChain *chain = &deferred->chains.items[id];
        if (chain->cookie == cookie && chain->tid == tid) {
            *count = chain->count;
            return &deferred->addresses.items[chain->first];
        }
    }
    *count = 0;
    return NULL;
}

bool deferred_add(Deferred *deferred, uint32_t tid, Cursor body) {
    uint64_t cookie = cursor_u64(&body), count = cursor_u64(&body);
    if (!cursor_holds(&body, count, sizeof(uint64_t)))
        return false;
    size_t known;
    if (!count || deferred_find(deferred, tid, cookie, &known))
        return true;
    hashindex_add(&deferred->index, hash_mix(cookie, tid), (uint32_t)deferred->chains.count);
    vec_push(&deferred->chains, (DeferredChain){cookie, tid, deferred->addresses.count, count});
    while (count--)
        vec_push(&deferred->addresses, cursor_u64(&body));
    return true;
}

void deferred_free(Deferred *deferred) {
    vec_free(&deferred->chains);
    vec_free(&deferred->addresses);
    hashindex_free(&deferred->index);
}

static ChainEntries *part_for(Chain *chain, CpuMode mode) {
    return mode == MODE_USER || mode == MODE_UNKNOWN ? &chain->user : &chain->system;
}

static CpuMode context_mode(uint64_t context) {
    switch (context) {
    case CONTEXT_KERNEL:
        return MODE_KERNEL;
    case CONTEXT_HYPERVISOR:
        return MODE_HYPERVISOR;
    case CONTEXT_GUEST:
    case CONTEXT_GUEST_KERNEL:
        return MODE_GUEST_KERNEL;
    case CONTEXT_GUEST_USER:
        return MODE_GUEST_USER;
    default:
        return MODE_USER;
    }
}

// The chain's first address stands for the sampled instruction, which is already there. With precise sampling the two
// differ, and the sample's is the right one.
static void add_address(Decoder *decoder, uint64_t address) {
    ChainEntries *part = part_for(decoder->chain, decoder->mode);
    if (!(decoder->holds_only_ip && part->count) && (address || part == &decoder->chain->user))
        vec_push(part, (ChainEntry){address, decoder->mode, !decoder->starts_context});
    decoder->chain->depth++;
    decoder->starts_context = decoder->holds_only_ip = false;
}

static void add_deferred(Decoder *decoder, const Deferred *deferred, uint32_t tid, uint64_t cookie) {
    size_t count;
    const uint64_t *addresses = deferred_find(deferred, tid, cookie, &count);
    decoder->chain->user_part_lost = !addresses;
    for (size_t i = 0; addresses && i < count; i++)
        if (addresses[i] < CONTEXT_FIRST)
            add_address(decoder, addresses[i]);
}

// The hardware keeps the calls that have not returned. Each has the address of its call instruction, and the innermost
// one's target is in the function that was running.
static void replace_by_branches(Chain *chain, Cursor branches) {
    chain->user.count = MIN(chain->user.count, 1);
    chain->depth = cursor_left(&branches) / BRANCH_ENTRY_SIZE;
    while (cursor_left(&branches)) {
        uint64_t from = cursor_u64(&branches), to = cursor_u64(&branches);
        cursor_skip(&branches, sizeof(uint64_t));
        if (!chain->user.count)
            vec_push(&chain->user, (ChainEntry){to, MODE_USER, false});
        vec_push(&chain->user, (ChainEntry){from + 1, MODE_USER, true});
    }
}

void chain_decode(Chain *chain, const PerfAttr *attr, const PerfSample *sample, const Deferred *deferred) {
    chain->system.count = chain->user.count = chain->depth = 0;
    chain->user_part_lost = false;
    Decoder decoder = {chain, sample_mode(sample), true, (attr->sample_type & SAMPLE_IP) != 0};
    if (decoder.holds_only_ip)
        vec_push(part_for(chain, decoder.mode), (ChainEntry){sample->ip, decoder.mode, false});
    for (Cursor entries = sample->chain; cursor_left(&entries);) {
        uint64_t entry = cursor_u64(&entries);
        if (entry < CONTEXT_FIRST) {
            add_address(&decoder, entry);
            continue;
        }
        CpuMode mode = context_mode(entry);
        decoder.starts_context |= mode != decoder.mode;
        decoder.mode = mode;
        if (entry == CONTEXT_USER_DEFERRED) {
            add_deferred(&decoder, deferred, sample->tid, cursor_u64(&entries));
            break;
        }
    }
    if (attr_call_graph(attr) == CALL_GRAPH_LBR)
        replace_by_branches(chain, sample->branches);
}

void chain_free(Chain *chain) {
    vec_free(&chain->system);
    vec_free(&chain->user);
}
