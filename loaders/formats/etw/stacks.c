#include "loaders/formats/etw/stacks.h"

#include "core/base/sorted.h"

#define CACHE_SLOTS (1u << 15)
#define DEEPEST_WALK 192

typedef struct {
    uint64_t address;
    uint16_t flags;
} RawFrame;

// A location that was worked out before. It holds until some image comes or goes.
typedef struct {
    uint64_t address;
    uint32_t pid, epoch;
    LocationId location;
    uint16_t flags; // Never 0 in a slot that is used.
} CachedLocation;

// All that a sample's stack depends on. It has no padding, so that it can be hashed and compared as bytes.
typedef struct {
    uint64_t address;
    FragmentId kernel, user;
    uint32_t pid, epoch, borrows_user, kernel_only;
} StackKey;

typedef struct {
    StackKey key;
    StackId stack;
} KnownStack;

struct StackMaker {
    ImageMap *images;
    DotnetMethods *methods;
    const Samples *samples;
    Builder *builder;
    uint32_t pid;
    uint64_t time;
    uint32_t epoch;       // How many of the images' and methods' changes lie before `time`.
    VEC(RawFrame) frames; // Innermost first.
    VEC(KnownStack) known;
    HashIndex known_index;
    CachedLocation cache[CACHE_SLOTS];
};

StackMaker *stack_maker_new(ImageMap *images, DotnetMethods *methods, const Samples *samples, Builder *builder) {
    StackMaker *maker = memory_zeroed(1, sizeof *maker);
    maker->images = images;
    maker->methods = methods;
    maker->samples = samples;
    maker->builder = builder;
    return maker;
}

static bool in_kernel(const StackMaker *maker, uint64_t address) {
    return etl_in_kernel(maker->images->pointer_size, address);
}

// A frame is a return address, except for the innermost and for the place where user mode was interrupted.
static void add_frame(StackMaker *maker, uint64_t address, uint16_t flags) {
    bool is_kernel = in_kernel(maker, address);
    bool returns = maker->frames.count && is_kernel == !!(vec_last(&maker->frames).flags & FRAME_KERNEL);
    if (!address && maker->frames.count)
        return;
    flags |= LOCATION_HAS_ADDRESS | (is_kernel ? FRAME_KERNEL : 0) | (returns ? LOCATION_RETURN : 0);
    vec_push(&maker->frames, (RawFrame){returns ? address - 1 : address, flags});
}

// The stack's first address repeats the sample's, unless the part that had it was lost.
static void list_frames(StackMaker *maker, const EtlSample *sample) {
    maker->frames.count = 0;
    add_frame(maker, sample->address, 0);
    Fragment kernel = samples_fragment(maker->samples, sample->kernel);
    Fragment user = samples_fragment(maker->samples, sample->user);
    for (size_t i = 0; i < kernel.count; i++)
        if (i > 0 || kernel.addresses[0] != sample->address)
            add_frame(maker, kernel.addresses[i], 0);
    for (size_t i = 0; i < user.count; i++)
        if (i > 0 || user.addresses[0] != sample->address)
            add_frame(maker, user.addresses[i], i == 0 && sample->borrows_user ? FRAME_JOINED : 0);
}

static LocationId make_location(StackMaker *maker, RawFrame frame) {
    ImageMap *images = maker->images;
    Location location = {.address = frame.address, .module = NO_ID, .flags = frame.flags};
    if (dotnet_locate(maker->methods, maker->pid, maker->time, maker->builder, &location))
        return builder_location(maker->builder, &location);
    LoadedImage *image = image_map_find(images, maker->pid, frame.address, maker->time);
    if (image) {
        location.address -= image->base;
        location.module = image_map_module(images, image, maker->builder);
        location.cause = images->merged ? CAUSE_PDB_MISSING : CAUSE_UNMERGED_TRACE;
    } else {
        bool could_be_generated = !(frame.flags & FRAME_KERNEL) && image_map_know_process(images, maker->pid);
        bool has_methods = image_map_know_process(&maker->methods->code, maker->pid);
        if (!could_be_generated)
            location.cause = CAUSE_NO_MAPPING;
        else if (has_methods)
            location.cause = CAUSE_JIT_MAP_INCOMPLETE;
        else
            location.cause = CAUSE_GENERATED_CODE;
    }
    return builder_location(maker->builder, &location);
}

static LocationId locate(StackMaker *maker, RawFrame frame) {
    uint32_t pid = frame.flags & FRAME_KERNEL ? 0 : maker->pid;
    CachedLocation *slot = &maker->cache[hash_mix(frame.address, pid) % CACHE_SLOTS];
    if (slot->address != frame.address || slot->pid != pid || slot->epoch != maker->epoch || slot->flags != frame.flags)
        *slot = (CachedLocation){frame.address, pid, maker->epoch, make_location(maker, frame), frame.flags};
    return slot->location;
}

// A thread starts in ntdll.dll, or in the kernel itself if it never leaves it.
static bool starts_threads(Str module, bool kernel_only) {
    return kernel_only ? str_starts_nocase(module, "ntoskrnl") || str_starts_nocase(module, "ntkr")
                       : str_is_nocase(module, "ntdll.dll");
}

// The parent for the outermost frame: NO_ID if the stack is whole.
static StackId root_for(StackMaker *maker, const EtlSample *sample, bool kernel_only) {
    if (sample->kernel == NO_ID && sample->user == NO_ID)
        return builder_broken_root(maker->builder, CAUSE_NO_CALL_GRAPH, NO_ID);
    LocationId outermost_id = locate(maker, vec_last(&maker->frames));
    const Recording *recording = builder_recording(maker->builder);
    Location outermost = recording->locations.items[outermost_id];
    const Module *module = outermost.module == NO_ID ? NULL : &recording->modules.items[outermost.module];
    if (module && starts_threads(strpool_str(&recording->strings, module->name), kernel_only))
        return NO_ID;
    if (maker->frames.count >= DEEPEST_WALK)
        return builder_broken_root(maker->builder, CAUSE_DEPTH_LIMIT, NO_ID);
    if (module && module->flags & MODULE_32_BIT)
        return builder_broken_root(maker->builder, CAUSE_NO_FRAME_POINTERS, outermost.module);
    bool generated = outermost.cause == CAUSE_GENERATED_CODE || outermost.cause == CAUSE_JIT_MAP_INCOMPLETE ||
                     outermost.flags & FRAME_JIT;
    return builder_broken_root(maker->builder, generated ? CAUSE_NO_UNWIND_INFO : CAUSE_BROKEN_STACK, NO_ID);
}

static StackId make_stack(StackMaker *maker, const EtlSample *sample, bool kernel_only) {
    list_frames(maker, sample);
    StackId stack = root_for(maker, sample, kernel_only);
    for (size_t i = maker->frames.count; i-- > 0;)
        stack = builder_stack(maker->builder, stack, locate(maker, maker->frames.items[i]));
    return stack;
}

static uint32_t changes_until(const ImageMap *map, uint64_t time) {
    return (uint32_t)sorted_rank(map->change_count, i, map->changes[i] <= time);
}

StackId stack_maker_add(StackMaker *maker, const EtlSample *sample, uint32_t pid, bool kernel_only) {
    maker->pid = pid;
    maker->time = sample->moment.time;
    maker->epoch = changes_until(maker->images, maker->time) + changes_until(&maker->methods->code, maker->time);
    StackKey key = {sample->address, sample->kernel,       sample->user, pid,
                    maker->epoch,    sample->borrows_user, kernel_only};
    uint64_t hash = hash_bytes(&key, sizeof key);
    HashProbe probe = hashindex_probe(&maker->known_index, hash);
    for (uint32_t id; hashindex_next(&maker->known_index, &probe, &id);)
        if (memcmp(&maker->known.items[id].key, &key, sizeof key) == 0)
            return maker->known.items[id].stack;
    StackId stack = make_stack(maker, sample, kernel_only);
    hashindex_add(&maker->known_index, hash, (uint32_t)maker->known.count);
    vec_push(&maker->known, (KnownStack){key, stack});
    return stack;
}

void stack_maker_free(StackMaker *maker) {
    vec_free(&maker->frames);
    vec_free(&maker->known);
    hashindex_free(&maker->known_index);
    free(maker);
}
