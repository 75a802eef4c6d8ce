#include "loaders/formats/rustc/self_profile/measureme.h"

#include "core/base/cursor.h"

#define HEADER_BYTES 8 // A magic number and the version, which start the file and each stream.
#define FIRST_ADDRESS_ID 100000003u
#define INTEGER_MARK ((INT64_C(1) << 48) - 2) // In place of an end time. An instant has one more.
#define STRING_END 0xff
#define STRING_SPLICE 0xfe
#define SPLICE_DEPTH_LIMIT 8
#define SPLICE_LIMIT 64
#define STRING_LIMIT 8192u

enum {
    PAGE_EVENTS,
    PAGE_STRINGS,
    PAGE_INDEX,
    PAGE_KINDS
};

static size_t id_bytes(const Measureme *file) {
    return file->version == 8 ? 4 : 8;
}

static size_t event_bytes(const Measureme *file) {
    return 2 * id_bytes(file) + 16;
}

static uint64_t read_id(const Measureme *file, Cursor *cursor) {
    return file->version == 8 ? cursor_u32(cursor) : cursor_u64(cursor);
}

static Cursor cursor_into(const StrBuf *stream, uint64_t position) {
    Cursor cursor = cursor_make(stream->ptr, stream->len);
    cursor_seek(&cursor, position);
    return cursor;
}

static void read_pages(Measureme *file, const Input *input, Cursor *cursor, StrBuf *index) {
    StrBuf *streams[PAGE_KINDS] = {&file->events, &file->strings, index};
    while (cursor_left(cursor) && !file->cut) {
        size_t from = cursor->position;
        uint8_t tag = cursor_u8(cursor);
        size_t length = cursor_u32(cursor), present = MIN(length, cursor_left(cursor));
        file->cut = cursor->failed || present < length || tag >= PAGE_KINDS;
        if (tag < PAGE_KINDS)
            strbuf_add(streams[tag], (Str){(const char *)cursor_take(cursor, present), present});
        input_release(input, from, cursor->position);
    }
}

bool measureme_open(Measureme *file, const Input *input, Error *error) {
    *file = (Measureme){0};
    if (!str_starts(input_head(input), MEASUREME_MAGIC))
        return error_set(error, "name a .mm_profdata file from rustc -Zself-profile", "this is not a self-profile");
    Cursor cursor = cursor_make(input->bytes, input->size);
    cursor_skip(&cursor, strlen(MEASUREME_MAGIC));
    file->version = cursor_u32(&cursor);
    if (file->version != 8 && file->version != 9)
        return error_set_offset(error, 4, file->version > 9 ? "use a newer perfwalk" : "record with a newer rustc",
                                "the self-profile has version %u, and this perfwalk reads 8 and 9", file->version);
    StrBuf index = {0};
    read_pages(file, input, &cursor, &index);
    for (Cursor pairs = cursor_into(&index, HEADER_BYTES); cursor_left(&pairs) >= 2 * id_bytes(file);) {
        uint64_t id = read_id(file, &pairs), address = read_id(file, &pairs);
        if (address < NO_ID)
            idmap_set(&file->addresses, id, (uint32_t)address);
    }
    strbuf_free(&index);
    file->event_count = (file->events.len - MIN(file->events.len, HEADER_BYTES)) / event_bytes(file);
    return true;
}

// The two times have 48 bits each, and share the word that holds their upper 16.
MeasuremeEvent measureme_event(const Measureme *file, size_t index) {
    Cursor cursor = cursor_into(&file->events, HEADER_BYTES + index * event_bytes(file));
    MeasuremeEvent event = {.kind = read_id(file, &cursor)};
    event.label = read_id(file, &cursor);
    event.thread = cursor_u32(&cursor);
    int64_t start = cursor_u32(&cursor), end = cursor_u32(&cursor), upper = cursor_u32(&cursor);
    event.start = start | (upper >> 16) << 32;
    event.end = end | (upper & 0xffff) << 32;
    event.is_interval = event.end < INTEGER_MARK;
    return event;
}

static Cursor cursor_at_string(const Measureme *file, uint64_t id) {
    return cursor_into(&file->strings,
                       id >= FIRST_ADDRESS_ID ? id - FIRST_ADDRESS_ID : idmap_get(&file->addresses, id));
}

// Steps over the text before the next mark, or over `limit` bytes of it.
static Str take_text(Cursor *cursor, size_t limit) {
    Cursor ahead = *cursor;
    Str text = {.len = MIN(cursor_left(cursor), limit)};
    text.ptr = (const char *)cursor_take(&ahead, text.len);
    text = str_slice(text, 0, str_find_char(text, (char)STRING_END));
    text = str_slice(text, 0, str_find_char(text, (char)STRING_SPLICE));
    cursor_skip(cursor, text.len);
    return text;
}

Str measureme_string(const Measureme *file, uint64_t id, StrBuf *out) {
    Cursor open[SPLICE_DEPTH_LIMIT];
    open[0] = cursor_at_string(file, id);
    size_t limit = id == MEASUREME_METADATA ? file->strings.len : STRING_LIMIT;
    strbuf_truncate(out, 0);
    for (size_t depth = 1, splices = 0; depth && out->len < limit && splices < SPLICE_LIMIT;) {
        Cursor *cursor = &open[depth - 1];
        strbuf_add(out, take_text(cursor, limit - out->len));
        if (cursor_u8(cursor) == STRING_SPLICE && depth < SPLICE_DEPTH_LIMIT) {
            open[depth++] = cursor_at_string(file, read_id(file, cursor));
            splices++;
        } else {
            depth--;
        }
    }
    return strbuf_str(out);
}

void measureme_close(Measureme *file) {
    strbuf_free(&file->events);
    strbuf_free(&file->strings);
    idmap_free(&file->addresses);
}
