#include "loaders/formats/etw/image_map.h"

#include "core/base/sorted.h"

enum {
    HOOK_IMAGE_LOAD = 0x030a,
    HOOK_IMAGE_LOAD_OWN_GROUP = 0x140a,
    HOOK_IMAGE_UNLOAD = 0x1402,
    HOOK_IMAGE_AT_START = 0x1403,
    HOOK_IMAGE_AT_END = 0x1404,
};

// The providers of what merging adds: b3e675d7-2554-4f18-830b-2762732560de and 9b79ee91-b5fd-41c0-a243-4248e266e9d0.
static const uint8_t IDENTITY_PROVIDER[16] = {0xd7, 0x75, 0xe6, 0xb3, 0x54, 0x25, 0x18, 0x4f,
                                              0x83, 0x0b, 0x27, 0x62, 0x73, 0x25, 0x60, 0xde};
static const uint8_t SYSTEM_PROVIDER[16] = {0x91, 0xee, 0x79, 0x9b, 0xfd, 0xb5, 0xc0, 0x41,
                                            0xa2, 0x43, 0x42, 0x48, 0xe2, 0x66, 0xe9, 0xd0};
enum {
    OPCODE_BINARY_IDENTITY = 0,
    OPCODE_VOLUME = 35,
    OPCODE_PDB_IDENTITY = 36,
};

#define MOST_VOLUMES 256
// An image that is gone can hide a later one that starts below it. A look-up passes over this many.
#define MOST_HIDING_IMAGES 64

typedef struct ImageEvent {
    ImageChange change;
    LoadedImage image; // `from` is the event's time.
} ImageEvent;

// The kernel's spelling of a folder, such as \Device\HarddiskVolume2\, and the user's.
typedef struct Volume {
    StrId kernel_prefix, prefix;
} Volume;

static StrId take_wide_text(ImageMap *images, EtlEvent *event) {
    StrBuf text = {0};
    etl_wide_text(event, &text);
    StrId id = strpool_add(&images->texts, strbuf_str(&text));
    strbuf_free(&text);
    return id;
}

void image_map_add(ImageMap *images, const EtlEvent *event, ImageChange change, LoadedImage image) {
    image.from = event->time;
    image.pid = etl_in_kernel(images->pointer_size, image.base) ? 0 : image.pid;
    if (!event->payload.failed)
        vec_push(&images->events, (ImageEvent){change, image});
}

static void note_mapping(ImageMap *images, EtlEvent *event, ImageChange change) {
    LoadedImage image = {.base = etl_pointer(event)};
    image.size = (uint32_t)etl_pointer(event);
    image.pid = cursor_u32(&event->payload);
    cursor_skip(&event->payload, 4); // A checksum.
    image.link_time = cursor_u32(&event->payload);
    cursor_skip(&event->payload, 20u + event->pointer_size); // The preferred base, between reserved fields.
    image.path = take_wide_text(images, event);
    image_map_add(images, event, change, image);
}

static void note_binary_identity(ImageMap *images, EtlEvent *event) {
    LoadedImage image = {.base = etl_pointer(event)};
    etl_pointer(event); // The size.
    image.pid = cursor_u32(&event->payload);
    image.link_time = cursor_u32(&event->payload);
    image_map_add(images, event, IMAGE_IDENTIFIED, image);
}

static void note_pdb_identity(ImageMap *images, EtlEvent *event) {
    LoadedImage image = {.base = etl_pointer(event)};
    image.pid = cursor_u32(&event->payload);
    cursor_copy(&event->payload, image.pdb.guid, sizeof image.pdb.guid);
    image.pdb.age = cursor_u32(&event->payload);
    image.pdb.name = strpool_add(&images->texts, cursor_string(&event->payload));
    image_map_add(images, event, IMAGE_IDENTIFIED, image);
}

static void note_volume(ImageMap *images, EtlEvent *event) {
    Volume volume = {.kernel_prefix = take_wide_text(images, event)};
    volume.prefix = take_wide_text(images, event);
    if (volume.kernel_prefix && images->volumes.count < MOST_VOLUMES)
        vec_push(&images->volumes, volume);
}

static bool event_is(const EtlEvent *event, const uint8_t provider[16], uint8_t opcode) {
    return event->provider && event->opcode == opcode && memcmp(event->provider, provider, 16) == 0;
}

void image_map_note(ImageMap *images, EtlEvent *event) {
    if (event->hook == HOOK_IMAGE_LOAD || event->hook == HOOK_IMAGE_LOAD_OWN_GROUP)
        note_mapping(images, event, IMAGE_LOADED);
    else if (event->hook == HOOK_IMAGE_AT_START || event->hook == HOOK_IMAGE_AT_END)
        note_mapping(images, event, IMAGE_LISTED);
    else if (event->hook == HOOK_IMAGE_UNLOAD)
        note_mapping(images, event, IMAGE_UNLOADED);
    else if (event_is(event, IDENTITY_PROVIDER, OPCODE_BINARY_IDENTITY))
        note_binary_identity(images, event);
    else if (event_is(event, IDENTITY_PROVIDER, OPCODE_PDB_IDENTITY))
        note_pdb_identity(images, event);
    else if (event_is(event, SYSTEM_PROVIDER, OPCODE_VOLUME))
        note_volume(images, event);
}

static int compare_images(const LoadedImage *left, const LoadedImage *right) {
    if (left->pid != right->pid)
        return COMPARE(left->pid, right->pid);
    return left->base != right->base ? COMPARE(left->base, right->base) : COMPARE(left->from, right->from);
}

static int compare_events(const void *a, const void *b) {
    const ImageEvent *left = a, *right = b;
    int order = compare_images(&left->image, &right->image);
    return order ? order : COMPARE(left->change, right->change);
}

// The image that was last seen at the same place, or NULL.
static LoadedImage *predecessor(ImageMap *images, const LoadedImage *image) {
    LoadedImage *last = images->images.count ? &vec_last(&images->images) : NULL;
    return last && last->pid == image->pid && last->base == image->base ? last : NULL;
}

static void apply_identity(ImageMap *images, const LoadedImage *identity) {
    LoadedImage *image = predecessor(images, identity);
    images->merged = true;
    if (!image || identity->from > image->until)
        return;
    if (identity->link_time)
        image->link_time = identity->link_time;
    if (identity->pdb.name && !image->pdb.name)
        image->pdb = identity->pdb;
}

// An image whose loading was not recorded has been there since the one before it left.
static void apply_mapping(ImageMap *images, const ImageEvent *event) {
    LoadedImage image = event->image, *last = predecessor(images, &image);
    uint64_t time = image.from;
    bool same = last && last->until >= time && last->size == image.size &&
                str_is_nocase(str_basename(strpool_str(&images->texts, last->path)),
                              str_basename(strpool_str(&images->texts, image.path)).ptr);
    if (!same || (event->change == IMAGE_LOADED && time > last->from)) {
        if (last)
            last->until = MIN(last->until, time);
        if (event->change != IMAGE_LOADED)
            image.from = last ? last->until : 0;
        image.until = UINT64_MAX;
        image.module = NO_ID;
        vec_push(&images->images, image);
    }
    if (event->change == IMAGE_UNLOADED)
        vec_last(&images->images).until = time;
}

static int compare_times(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void list_changes(ImageMap *images) {
    images->changes = memory_alloc(images->images.count, 2 * sizeof *images->changes);
    for (size_t i = 0; i < images->images.count; i++) {
        const LoadedImage *image = &images->images.items[i];
        images->changes[images->change_count++] = image->from;
        if (image->until != UINT64_MAX)
            images->changes[images->change_count++] = image->until + 1;
    }
    qsort(images->changes, images->change_count, sizeof *images->changes, compare_times);
}

// Windows runs a 32-bit program on wow64.dll, with all of the program's own binaries below 4 GiB.
static void mark_32_bit(ImageMap *images) {
    IdMap emulated = {0};
    for (size_t i = 0; i < images->images.count; i++)
        if (str_ends_nocase(strpool_str(&images->texts, images->images.items[i].path), "\\wow64.dll"))
            idmap_set(&emulated, images->images.items[i].pid, 0);
    for (size_t i = 0; i < images->images.count; i++) {
        LoadedImage *image = &images->images.items[i];
        bool is_emulated = image->base <= UINT32_MAX && idmap_get(&emulated, image->pid) != NO_ID;
        image->is_32_bit = images->pointer_size == 4 || is_emulated;
    }
    idmap_free(&emulated);
}

void image_map_index(ImageMap *images) {
    vec_sort(&images->events, compare_events);
    for (size_t i = 0; i < images->events.count; i++) {
        const ImageEvent *event = &images->events.items[i];
        if (event->change == IMAGE_IDENTIFIED)
            apply_identity(images, &event->image);
        else
            apply_mapping(images, event);
    }
    vec_free(&images->events);
    list_changes(images);
    mark_32_bit(images);
}

// The last image that sorts at or before the given place and time, if it is of that process.
static LoadedImage *last_image(const ImageMap *images, uint32_t pid, uint64_t base, uint64_t time) {
    LoadedImage wanted = {.pid = pid, .base = base, .from = time};
    size_t low = sorted_rank(images->images.count, i, compare_images(&images->images.items[i], &wanted) <= 0);
    return low && images->images.items[low - 1].pid == pid ? &images->images.items[low - 1] : NULL;
}

LoadedImage *image_map_find(ImageMap *images, uint32_t pid, uint64_t address, uint64_t time) {
    pid = etl_in_kernel(images->pointer_size, address) ? 0 : pid;
    uint64_t ceiling = address;
    for (int tries = 0; tries < MOST_HIDING_IMAGES; tries++) {
        const LoadedImage *nearest = last_image(images, pid, ceiling, UINT64_MAX);
        if (!nearest)
            break;
        LoadedImage *image = last_image(images, pid, nearest->base, time);
        if (image && image->base == nearest->base && time <= image->until)
            return address - image->base < image->size ? image : NULL;
        if (nearest->base == 0)
            break;
        ceiling = nearest->base - 1;
    }
    return NULL;
}

bool image_map_know_process(const ImageMap *images, uint32_t pid) {
    return last_image(images, pid, UINT64_MAX, UINT64_MAX);
}

static StrId user_path(const ImageMap *images, Str path, Builder *builder) {
    for (size_t i = 0; i < images->volumes.count; i++) {
        const Volume *volume = &images->volumes.items[i];
        Str kernel_prefix = strpool_str(&images->texts, volume->kernel_prefix);
        if (!str_starts_nocase(path, kernel_prefix.ptr))
            continue;
        char *text = memory_printf("%s%s", strpool_text(&images->texts, volume->prefix), path.ptr + kernel_prefix.len);
        StrId id = builder_string(builder, str_from(text));
        free(text);
        return id;
    }
    return builder_string(builder, path);
}

ModuleId image_map_module(const ImageMap *images, LoadedImage *image, Builder *builder) {
    if (image->module != NO_ID)
        return image->module;
    Str path = strpool_str(&images->texts, image->path);
    Module module = {.kind = MODULE_PE, .pdb = image->pdb, .image_size = image->size, .link_time = image->link_time};
    module.flags = (etl_in_kernel(images->pointer_size, image->base) ? MODULE_IN_KERNEL : 0u) |
                   (image->is_32_bit ? MODULE_32_BIT : 0u);
    module.path = user_path(images, path, builder);
    module.name = builder_string(builder, str_basename(path));
    module.pdb.name = builder_string(builder, strpool_str(&images->texts, image->pdb.name));
    image->module = builder_module(builder, &module);
    return image->module;
}

void image_map_free(ImageMap *images) {
    vec_free(&images->events);
    vec_free(&images->volumes);
    vec_free(&images->images);
    strpool_free(&images->texts);
    free(images->changes);
}
