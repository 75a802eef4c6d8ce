#include "loaders/formats/etw/events.h"

#include "core/base/bounds.h"
#include "core/base/utf8.h"
#include "core/base/vec.h"
#include "loaders/formats/etw/xpress.h"
#include "loaders/input/decode.h"
#include "loaders/input/pace.h"

#define BUFFER_HEADER_SIZE 72u
#define BUFFER_PACKED 0x40u
#define LARGEST_BUFFER (64u << 20)
#define END_OF_EVENTS 0xffffffffu
#define TIME_ZONE_SIZE 172u

// The third byte of an event says which header it has.
enum {
    HEADER_SYSTEM_32 = 0x01,
    HEADER_SYSTEM_64 = 0x02,
    HEADER_COMPACT_32 = 0x03,
    HEADER_COMPACT_64 = 0x04,
    HEADER_CLASSIC_32 = 0x0a,
    HEADER_PERFINFO_32 = 0x10,
    HEADER_PERFINFO_64 = 0x11,
    HEADER_MANIFEST_32 = 0x12,
    HEADER_MANIFEST_64 = 0x13,
    HEADER_CLASSIC_64 = 0x14,
};

// The second byte of a kernel event says what stands between its header and its payload, eight bytes for each.
#define EXTRA_COUNTERS 0x07u
#define EXTRA_PEBS_INDEX 0x80u

#define MANIFEST_HAS_EXTRAS 0x1u

enum {
    CLOCK_SYSTEM_TIME = 2,
    CLOCK_CYCLES = 3
};

typedef struct {
    uint32_t size;        // In the file, with the header.
    uint32_t events_size; // Once unpacked.
    uint8_t processor;
    bool packed;
    Cursor body;
} Buffer;

typedef struct {
    EtlVisitor *visit;
    void *context;
    VEC(uint8_t) unpacked;
    uint64_t unpacked_total;
} Walk;

// False if no buffer starts here. The body of one that the end of the file cuts short is what is left of it.
static bool take_buffer(Cursor *file, Buffer *buffer) {
    Cursor header = cursor_at(file, file->position, BUFFER_HEADER_SIZE);
    buffer->size = cursor_u32(&header);
    uint32_t saved_size = cursor_u32(&header);
    cursor_seek(&header, 40);
    buffer->processor = cursor_u8(&header);
    cursor_seek(&header, 48);
    uint32_t filled_size = cursor_u32(&header);
    buffer->packed = cursor_u16(&header) & BUFFER_PACKED;
    bool is_filled = !buffer->packed && filled_size >= BUFFER_HEADER_SIZE && filled_size <= buffer->size;
    buffer->events_size = MAX(is_filled ? filled_size : saved_size, BUFFER_HEADER_SIZE) - BUFFER_HEADER_SIZE;
    if (header.failed || buffer->size < BUFFER_HEADER_SIZE || buffer->size > LARGEST_BUFFER)
        return false;
    cursor_skip(file, BUFFER_HEADER_SIZE);
    buffer->body = cursor_split(file, MIN(buffer->size - BUFFER_HEADER_SIZE, cursor_left(file)));
    return true;
}

static void read_kernel_header(EtlEvent *event, uint8_t kind) {
    Cursor *bytes = &event->payload;
    event->version = cursor_u8(bytes);
    uint8_t extras = cursor_u8(bytes);
    cursor_skip(bytes, 4); // The kind, a marker and the size.
    event->hook = cursor_u16(bytes);
    cursor_skip(bytes, kind <= HEADER_COMPACT_64 ? 8 : 0); // The thread and process that wrote it.
    event->time = cursor_u64(bytes);
    cursor_skip(bytes, kind <= HEADER_SYSTEM_64 ? 8 : 0); // That thread's processor time.
    cursor_skip(bytes, 8 * ((extras & EXTRA_COUNTERS) + (extras & EXTRA_PEBS_INDEX ? 1 : 0)));
    event->pointer_size = kind == HEADER_SYSTEM_64 || kind == HEADER_COMPACT_64 || kind == HEADER_PERFINFO_64 ? 8 : 4;
}

static void read_classic_header(EtlEvent *event, uint8_t kind) {
    Cursor *bytes = &event->payload;
    cursor_skip(bytes, 4); // The size, the kind and a marker.
    event->opcode = cursor_u8(bytes);
    cursor_skip(bytes, 1); // The level.
    event->version = cursor_u8(bytes);
    cursor_skip(bytes, 9); // The version's high byte, the thread and the process.
    event->time = cursor_u64(bytes);
    event->provider = cursor_take(bytes, 16);
    cursor_skip(bytes, 8); // Processor time.
    event->pointer_size = kind == HEADER_CLASSIC_64 ? 8 : 4;
}

// Extras, such as a stack, stand before the payload. Each has its whole size, a type, and whether another follows.
static void read_manifest_header(EtlEvent *event, uint8_t kind) {
    Cursor bytes = event->payload;
    cursor_skip(&bytes, 4); // The size, the kind and a marker.
    bool has_extra = cursor_u16(&bytes) & MANIFEST_HAS_EXTRAS;
    cursor_skip(&bytes, 6); // More flags, and the thread.
    event->pid = cursor_u32(&bytes);
    event->time = cursor_u64(&bytes);
    event->provider = cursor_take(&bytes, 16);
    event->id = cursor_u16(&bytes);
    event->version = cursor_u8(&bytes);
    cursor_skip(&bytes, 2); // The channel and the level.
    event->opcode = cursor_u8(&bytes);
    cursor_skip(&bytes, 34); // The task, keywords, processor time and activity.
    while (has_extra && !bytes.failed) {
        uint16_t size = cursor_u16(&bytes);
        cursor_skip(&bytes, 2);
        has_extra = cursor_u16(&bytes) & 1;
        cursor_skip(&bytes, MAX(size, 8u) - 6u);
    }
    if (!bytes.failed) {
        event->payload = bytes;
        event->pointer_size = kind == HEADER_MANIFEST_64 ? 8 : 4;
    }
}

// False at the end, and at damage, which fails `events`. An event of a kind that is not read has no pointer size.
static bool take_event(Cursor *events, EtlEvent *event) {
    Cursor start = cursor_at(events, events->position, 8);
    uint32_t marker = cursor_u32(&start);
    if (start.failed || marker == END_OF_EVENTS)
        return false;
    uint8_t kind = (uint8_t)(marker >> 16);
    bool is_kernel = (kind >= HEADER_SYSTEM_32 && kind <= HEADER_COMPACT_64) || kind == HEADER_PERFINFO_32 ||
                     kind == HEADER_PERFINFO_64;
    size_t size = is_kernel ? cursor_u16(&start) : marker & 0xffff;
    *event = (EtlEvent){.hook = ETL_NO_HOOK, .payload = cursor_split(events, size)};
    cursor_skip(events, MIN(-size & 7, cursor_left(events)));
    if (is_kernel)
        read_kernel_header(event, kind);
    else if (kind == HEADER_CLASSIC_32 || kind == HEADER_CLASSIC_64)
        read_classic_header(event, kind);
    else if (kind == HEADER_MANIFEST_32 || kind == HEADER_MANIFEST_64)
        read_manifest_header(event, kind);
    if (event->payload.failed || size < 8 || !(marker >> 31))
        cursor_fail(events);
    return !events->failed;
}

// False if some of the buffer is damaged.
static bool visit_buffer(Walk *walk, const Buffer *buffer) {
    Cursor events = cursor_at(&buffer->body, 0, MIN(buffer->events_size, buffer->body.size));
    if (buffer->packed) {
        if (buffer->events_size > LARGEST_BUFFER)
            return false;
        walk->unpacked_total += buffer->events_size;
        vec_reserve(&walk->unpacked, buffer->events_size);
        if (!xpress_unpack(buffer->body, walk->unpacked.items, buffer->events_size))
            return false;
        events = cursor_make(walk->unpacked.items, buffer->events_size);
    }
    for (EtlEvent event; take_event(&events, &event);) {
        event.processor = buffer->processor;
        if (event.pointer_size)
            walk->visit(walk->context, &event);
    }
    return !events.failed && events.size == buffer->events_size;
}

static bool within_limits(const Walk *walk, const Cursor *file, Error *error) {
    uint64_t total = walk->unpacked_total;
    if (total <= LIMIT_UNPACK_GRACE || (total <= LIMIT_UNPACKED_BYTES && total / LIMIT_UNPACK_RATIO <= file->size))
        return true;
    return error_set_offset(error, file->position, "record a shorter trace",
                            "the trace's buffers unpack to more than the limit");
}

bool etl_walk(const Input *input, EtlVisitor *visit, void *context, EtlDamage *damage, Progress *progress,
              Error *error) {
    Walk walk = {.visit = visit, .context = context};
    Cursor file = cursor_make(input->bytes, input->size);
    *damage = (EtlDamage){0};
    progress_begin(progress, "Reading events", input->size);
    bool ok = true;
    Pace pace = {input, progress, 0};
    Buffer buffer;
    for (size_t start = 0; ok && take_buffer(&file, &buffer); start = file.position) {
        damage->buffers++;
        if (!visit_buffer(&walk, &buffer) && !damage->damaged_buffers++)
            damage->first_damage = start;
        // A few bytes can unpack to a great deal of work.
        bool going = pace_keep(&pace, file.position) && !progress_cancelled(progress);
        ok = going ? within_limits(&walk, &file, error) : error_set_cancelled(error);
    }
    damage->unread_bytes = cursor_left(&file);
    vec_free(&walk.unpacked);
    return ok;
}

static void read_header_fields(Cursor fields, EtlHeader *header) {
    cursor_skip(&fields, 4); // The size of a buffer.
    header->major_version = cursor_u8(&fields);
    header->minor_version = cursor_u8(&fields);
    cursor_skip(&fields, 2);
    header->build = cursor_u32(&fields);
    header->processors = cursor_u32(&fields);
    header->ended_at = cursor_u64(&fields);
    cursor_skip(&fields, 12); // The timer's resolution, the largest file size and the mode.
    header->buffers_written = cursor_u32(&fields);
    cursor_skip(&fields, 4);
    header->pointer_size = (uint8_t)cursor_u32(&fields);
    header->events_lost = cursor_u32(&fields);
    uint64_t megahertz = cursor_u32(&fields);
    cursor_skip(&fields, 2u * header->pointer_size + TIME_ZONE_SIZE + 4);
    header->booted_at = cursor_u64(&fields);
    header->ticks_per_second = cursor_u64(&fields);
    cursor_skip(&fields, 8); // The start.
    uint32_t clock = cursor_u32(&fields);
    header->buffers_lost = cursor_u32(&fields);
    if (clock == CLOCK_SYSTEM_TIME)
        header->ticks_per_second = FILETIMES_PER_SECOND;
    else if (clock == CLOCK_CYCLES)
        header->ticks_per_second = megahertz * 1000000;
}

bool etl_read_header(const Input *input, EtlHeader *header) {
    Cursor file = cursor_make(input->bytes, input->size);
    Buffer buffer;
    EtlEvent event;
    if (!take_buffer(&file, &buffer) || buffer.packed || !take_event(&buffer.body, &event) || event.hook != 0)
        return false;
    read_header_fields(event.payload, header);
    return header->pointer_size == 4 || header->pointer_size == 8;
}

void etl_wide_text(EtlEvent *event, StrBuf *out) {
    for (uint32_t character; cursor_left(&event->payload) >= 2 && (character = decoder_take_utf16(&event->payload));)
        utf8_add(out, character);
}
