#include "loaders/recorder/perf_header.h"

#include "loaders/formats/perf/layout.h"
#include "loaders/system/procfs.h"
#include "loaders/system/system_file.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    TEXT_ALIGNMENT = 64,
    LONGEST_FEATURE_RECORD = 60 << 10
};

#define MAGIC 0x32454c4946524550u // "PERFILE2" on a little-endian host.

void perf_header_text(StrBuf *out, Str text) {
    size_t padded = (text.len / TEXT_ALIGNMENT + 1) * TEXT_ALIGNMENT;
    synthesize_u32(out, (uint32_t)padded);
    strbuf_add(out, text);
    strbuf_repeat(out, 0, padded - text.len);
}

static void add_attr(StrBuf *out, const RecordedEvent *event) {
    synthesize_bytes(out, &event->written, PERF_ATTR_SIZE_VER5);
}

static void add_build_id(StrBuf *out, uint16_t mode, BuildId id, const char *path) {
    enum {
        HAS_LENGTH = 1 << 15,
        ID_BYTES = 20
    };
    if (!id.length || id.length > ID_BYTES)
        return;
    uint8_t field[ID_BYTES + 4] = {[ID_BYTES] = id.length};
    memcpy(field, id.bytes, id.length);
    size_t begun = synthesize_begin(out, 0, mode | HAS_LENGTH);
    synthesize_u32(out, UINT32_MAX);
    synthesize_bytes(out, field, sizeof field);
    synthesize_bytes(out, path, strlen(path) + 1);
    synthesize_end(out, begun, NULL);
}

// Files have theirs in the records that map them.
static void add_build_ids(StrBuf *out) {
    add_build_id(out, PERF_RECORD_MISC_KERNEL, synthesize_kernel_id(), "[kernel.kallsyms]");
    add_build_id(out, PERF_RECORD_MISC_USER, synthesize_vdso_id(), "[vdso]");
}

static void add_cpu_name(StrBuf *out) {
    char *name = procfs_cpu_name();
    if (name)
        perf_header_text(out, str_from(name));
    free(name);
}

void perf_header_command_line(StrBuf *out) {
    enum {
        MOST_WORDS = 200, // With these limits it fits in a record of the pipe form.
        WORD_BYTES = 255
    };
    StrBuf line = {0}, words = {0};
    uint32_t count = 0;
    (void)system_file_read("/proc/self/cmdline", &line);
    for (Str rest = strbuf_str(&line); rest.len && count < MOST_WORDS; count++)
        perf_header_text(&words, str_slice(str_cut(&rest, '\0'), 0, WORD_BYTES));
    synthesize_u32(out, count);
    strbuf_add(out, strbuf_str(&words));
    strbuf_free(&words);
    strbuf_free(&line);
}

static void add_event_names(StrBuf *out, const Events *events) {
    uint32_t count = 0;
    while (events_at(events, count))
        count++;
    synthesize_u32(out, count);
    synthesize_u32(out, PERF_ATTR_SIZE_VER5);
    for (uint32_t i = 0; i < count; i++) {
        add_attr(out, events_at(events, i));
        synthesize_u32(out, 1);
        perf_header_text(out, str_from(events_at(events, i)->name));
        synthesize_u64(out, event_id(i));
    }
}

void perf_header_feature(const Events *events, unsigned feature, StrBuf *out) {
    struct utsname host;
    uname(&host);
    switch (feature) {
    case FEATURE_BUILD_ID:
        add_build_ids(out);
        break;
    case FEATURE_HOSTNAME:
        perf_header_text(out, str_from(host.nodename));
        break;
    case FEATURE_KERNEL_RELEASE:
        perf_header_text(out, str_from(host.release));
        break;
    case FEATURE_PERF_VERSION:
        perf_header_text(out, STR("perfwalk " PERFWALK_VERSION));
        break;
    case FEATURE_ARCHITECTURE:
        perf_header_text(out, str_from(host.machine));
        break;
    case FEATURE_CPU_COUNT:
        synthesize_u32(out, MAX((uint32_t)sysconf(_SC_NPROCESSORS_CONF), events_cpu_limit(events)));
        synthesize_u32(out, (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
        break;
    case FEATURE_CPU_NAME:
        add_cpu_name(out);
        break;
    case FEATURE_MEMORY:
        synthesize_u64(out, (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize() >> 10);
        break;
    case FEATURE_COMMAND_LINE:
        perf_header_command_line(out);
        break;
    case FEATURE_EVENT_NAMES:
        add_event_names(out, events);
        break;
    default:
        break;
    }
}

void perf_header_feature_record(unsigned feature, Str content, StrBuf *out) {
    if (!content.len || content.len > LONGEST_FEATURE_RECORD)
        return;
    size_t begun = synthesize_begin(out, RECORD_FEATURE, 0);
    synthesize_u64(out, feature);
    strbuf_add(out, content);
    synthesize_end(out, begun, NULL);
}

static void add_feature_records(const Events *events, StrBuf *out) {
    for (unsigned feature = 0; feature <= FEATURE_EVENT_NAMES; feature++) {
        StrBuf content = {0};
        perf_header_feature(events, feature, &content);
        perf_header_feature_record(feature, strbuf_str(&content), out);
        strbuf_free(&content);
    }
}

void perf_header_for_pipe(const Events *events, StrBuf *out) {
    synthesize_u64(out, MAGIC);
    synthesize_u64(out, 2 * sizeof(uint64_t));
    for (uint32_t i = 0; events_at(events, i); i++) {
        size_t begun = synthesize_begin(out, RECORD_ATTR, 0);
        add_attr(out, events_at(events, i));
        synthesize_u64(out, event_id(i));
        synthesize_end(out, begun, NULL);
    }
    add_feature_records(events, out);
}

// The header is followed by each event's one id, the events, and the features.
void perf_header_for_file(const Events *events, StrBuf *out) {
    PerfFileHeader header = {MAGIC, sizeof header, .attr_entry_size = PERF_ATTR_SIZE_VER5 + sizeof(FileSpan)};
    StrBuf ids = {0}, rest = {0};
    for (uint32_t i = 0; events_at(events, i); i++) {
        add_attr(&rest, events_at(events, i));
        synthesize_bytes(&rest, &(FileSpan){sizeof header + ids.len, sizeof(uint64_t)}, sizeof(FileSpan));
        synthesize_u64(&ids, event_id(i));
    }
    header.attrs = (FileSpan){sizeof header + ids.len, rest.len};
    add_feature_records(events, &rest);
    header.data.offset = header.attrs.offset + rest.len;
    synthesize_bytes(out, &header, sizeof header);
    strbuf_add(out, strbuf_str(&ids));
    strbuf_add(out, strbuf_str(&rest));
    strbuf_free(&ids);
    strbuf_free(&rest);
}
