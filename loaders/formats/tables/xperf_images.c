#include "loaders/formats/tables/xperf_images.h"

#include "loaders/formats/common/roots.h"
#include "loaders/input/numbers.h"

// I-Start, TimeStamp, Process Name ( PID), BaseAddr, EndAddr, Checksum, TimeDateStamp, DefaultBase, FileName
enum {
    IMAGE_PROCESS = 2,
    IMAGE_BASE,
    IMAGE_END,
    IMAGE_FILE = 8
};

// The kernel's modules are listed under this process.
#define KERNEL_PID 0

static Str fold_case(XperfImages *images, Str name) {
    strbuf_truncate(&images->folded_name, 0);
    for (size_t i = 0; i < name.len; i++)
        strbuf_add_char(&images->folded_name,
                        (char)(name.ptr[i] >= 'A' && name.ptr[i] <= 'Z' ? name.ptr[i] | 0x20 : name.ptr[i]));
    return strbuf_str(&images->folded_name);
}

void xperf_images_add(XperfImages *images, const Cells *row, bool replace) {
    ImageRange range;
    Owner owner = OWNER_UNKNOWN;
    roots_read_process(cells_text(row, IMAGE_PROCESS), &owner);
    if (!number_parse_address(cells_text(row, IMAGE_BASE), &range.base) ||
        !number_parse_address(cells_text(row, IMAGE_END), &range.end) || range.end - range.base > UINT32_MAX)
        return;
    StrId name = strpool_add(&images->names, fold_case(images, str_basename(cells_text(row, IMAGE_FILE))));
    uint32_t id = idmap_intern(&images->index, hash_pair(owner.pid, name), (uint32_t)images->ranges.count);
    if (id == images->ranges.count)
        vec_push(&images->ranges, range);
    else if (replace)
        images->ranges.items[id] = range;
}

static const ImageRange *find_image(const XperfImages *images, uint32_t pid, StrId name, uint64_t address) {
    uint32_t id = idmap_get(&images->index, hash_pair(pid, name));
    const ImageRange *range = id == NO_ID ? NULL : &images->ranges.items[id];
    return range && address >= range->base && address < range->end ? range : NULL;
}

LocationId xperf_images_locate(XperfImages *images, Frames *frames, uint32_t pid, Str frame, bool is_caller) {
    Str function = frame, module = str_cut(&function, '!');
    uint64_t address;
    if (!images->ranges.count || !number_parse_address(function, &address))
        return frames_parse_in_stack(frames, frame, is_caller);
    StrId name = strpool_find(&images->names, fold_case(images, module));
    const ImageRange *range = find_image(images, pid, name, address);
    if (!range)
        range = find_image(images, KERNEL_PID, name, address);
    if (!range)
        return frames_parse_in_stack(frames, frame, is_caller);
    return frames_add(frames, (Spelling){.module = module,
                                         .address = address - range->base,
                                         .flags = LOCATION_HAS_ADDRESS,
                                         .cause = CAUSE_PDB_MISSING,
                                         .is_offset = true,
                                         .is_caller = is_caller});
}

void xperf_images_free(XperfImages *images) {
    strpool_free(&images->names);
    idmap_free(&images->index);
    vec_free(&images->ranges);
    strbuf_free(&images->folded_name);
}
