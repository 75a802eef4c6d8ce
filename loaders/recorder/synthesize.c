#include "loaders/recorder/synthesize.h"

#include "loaders/binaries/elf/elf_file.h"
#include "loaders/system/system_file.h"

#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    WORD = sizeof(uint64_t)
};

size_t synthesize_begin(StrBuf *out, uint32_t type, uint16_t misc) {
    size_t begun = out->len;
    synthesize_bytes(out, &(struct perf_event_header){type, misc, 0}, sizeof(struct perf_event_header));
    return begun;
}

void synthesize_bytes(StrBuf *out, const void *bytes, size_t size) {
    strbuf_add(out, (Str){bytes, size});
}

void synthesize_u32(StrBuf *out, uint32_t value) {
    synthesize_bytes(out, &value, sizeof value);
}

void synthesize_u64(StrBuf *out, uint64_t value) {
    synthesize_bytes(out, &value, sizeof value);
}

void synthesize_end(StrBuf *out, size_t begun, const RecordTrailer *trailer) {
    strbuf_repeat(out, 0, (begun - out->len) % sizeof(uint64_t));
    if (trailer)
        synthesize_bytes(out, trailer, sizeof *trailer);
    uint16_t size = (uint16_t)(out->len - begun);
    memcpy(out->ptr + begun + offsetof(struct perf_event_header, size), &size, sizeof size);
}

// Between the frames and those texts the kernel puts the auxiliary vector, which always has these two entries in a row.
// Looking for them needs nothing of /proc, which a short process has left by now. An earlier match would be a copy of
// the vector that the program has made.
size_t synthesize_stack_bytes(Str copy, bool is_32_bit) {
    enum {
        TICKS_PER_SECOND = 100
    };
    const uint32_t narrow[] = {AT_PAGESZ, (uint32_t)getpagesize(), AT_CLKTCK, TICKS_PER_SECOND};
    const uint64_t wide[] = {narrow[0], narrow[1], narrow[2], narrow[3]};
    Str mark = is_32_bit ? (Str){(const char *)narrow, sizeof narrow} : (Str){(const char *)wide, sizeof wide};
    size_t kept = copy.len;
    for (Str rest = copy; rest.len;) {
        const char *found = memmem(rest.ptr, rest.len, mark.ptr, mark.len);
        if (!found)
            break;
        kept = (size_t)(found - copy.ptr);
        rest = str_skip(copy, kept + mark.len);
    }
    return kept - kept % sizeof(uint64_t);
}

static Str take_bytes(Cursor *fields, uint64_t size) {
    return (Str){(const char *)cursor_take(fields, size), size};
}

SampleFields synthesize_read_sample(const struct perf_event_attr *attr, const struct perf_event_header *record) {
    SampleFields sample = {0};
    Cursor fields = host_cursor(record, record->size);
    cursor_copy(&fields, &sample.head, sizeof sample.head);
    if (attr->sample_type & PERF_SAMPLE_PERIOD)
        sample.period = cursor_u64(&fields);
    if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
        sample.chain = take_bytes(&fields, cursor_u64(&fields) * WORD);
    if (attr->sample_type & PERF_SAMPLE_RAW)
        sample.raw = take_bytes(&fields, cursor_u32(&fields));
    if (attr->sample_type & PERF_SAMPLE_REGS_USER)
        sample.register_abi = cursor_u64(&fields);
    if (sample.register_abi)
        sample.registers = take_bytes(&fields, (uint64_t)__builtin_popcountll(attr->sample_regs_user) * WORD);
    if (attr->sample_type & PERF_SAMPLE_STACK_USER)
        sample.stack = take_bytes(&fields, cursor_u64(&fields));
    // The kernel reserves the whole size that was asked for, and says after it how much it filled.
    if (sample.stack.len)
        sample.stack.len = cursor_u64(&fields);
    return sample;
}

void synthesize_sample(StrBuf *out, const struct perf_event_attr *attr, const SampleFields *sample) {
    size_t begun = out->len;
    synthesize_bytes(out, &sample->head, sizeof sample->head);
    if (attr->sample_type & PERF_SAMPLE_PERIOD)
        synthesize_u64(out, sample->period);
    if (attr->sample_type & PERF_SAMPLE_CALLCHAIN) {
        synthesize_u64(out, sample->chain.len / WORD);
        strbuf_add(out, sample->chain);
    }
    if (attr->sample_type & PERF_SAMPLE_RAW) {
        synthesize_u32(out, (uint32_t)sample->raw.len);
        strbuf_add(out, sample->raw);
    }
    if (attr->sample_type & PERF_SAMPLE_REGS_USER) {
        synthesize_u64(out, sample->register_abi);
        strbuf_add(out, sample->registers);
    }
    if (attr->sample_type & PERF_SAMPLE_STACK_USER) {
        size_t size = synthesize_stack_bytes(sample->stack, sample->register_abi == PERF_SAMPLE_REGS_ABI_32);
        synthesize_u64(out, size);
        synthesize_bytes(out, sample->stack.ptr, size);
        if (size)
            synthesize_u64(out, size);
    }
    synthesize_end(out, begun, NULL);
}

static void end_with_text(StrBuf *out, size_t begun, Str text, RecordTrailer trailer) {
    strbuf_add(out, str_slice(text, 0, PATH_MAX - 1));
    strbuf_add_char(out, 0);
    trailer.id = TASK_EVENT_ID;
    synthesize_end(out, begun, &trailer);
}

void synthesize_name(StrBuf *out, pid_t pid, pid_t tid, Str name, uint64_t time) {
    enum {
        NAME_BYTES = 15
    };
    size_t begun = synthesize_begin(out, PERF_RECORD_COMM, 0);
    synthesize_u32(out, (uint32_t)pid);
    synthesize_u32(out, (uint32_t)tid);
    end_with_text(out, begun, str_slice(name, 0, NAME_BYTES),
                  (RecordTrailer){(uint32_t)pid, (uint32_t)tid, .time = time});
}

void map_record_set_build_id(MapRecord *map, const BuildId *id) {
    if (!id->length || id->length > sizeof map->build_id.bytes)
        return;
    memset(&map->build_id, 0, sizeof map->build_id);
    map->build_id.length = id->length;
    memcpy(map->build_id.bytes, id->bytes, id->length);
    map->header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
}

static void add_map(StrBuf *out, MapRecord *map, Str path) {
    size_t begun = out->len;
    map->header.type = PERF_RECORD_MMAP2;
    synthesize_bytes(out, map, sizeof *map);
    end_with_text(out, begun, path, (RecordTrailer){.pid = map->pid, .tid = map->tid});
}

// Data that comes from files is listed because perf unwinds nothing without it.
static void add_user_map(StrBuf *out, pid_t pid, const ProcMap *listed) {
    bool is_code = listed->protection & PROT_EXEC;
    if (!is_code && (!listed->inode || !listed->protection))
        return;
    MapRecord map = {.header.misc = PERF_RECORD_MISC_USER | (is_code ? 0 : PERF_RECORD_MISC_MMAP_DATA),
                     .pid = (uint32_t)pid,
                     .tid = (uint32_t)pid,
                     .start = listed->start,
                     .length = listed->end - listed->start,
                     .offset = listed->offset,
                     .file = {listed->major, listed->minor, listed->inode, 0},
                     .protection = listed->protection,
                     .flags = listed->shared ? MAP_SHARED : MAP_PRIVATE};
    add_map(out, &map, listed->path.len ? listed->path : STR("//anon"));
}

bool synthesize_process(StrBuf *out, pid_t pid) {
    PidList threads = {0};
    StrBuf text = {0};
    char name[48];
    procfs_threads(pid, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        snprintf(name, sizeof name, "task/%d/comm", threads.items[i]);
        if (procfs_read(pid, name, &text))
            synthesize_name(out, pid, threads.items[i], str_slice(strbuf_str(&text), 0, text.len - 1), 0);
    }
    bool readable = procfs_read(pid, "maps", &text);
    // A first thread that has ended shows no maps.
    if (readable && !text.len && threads.count > 1)
        readable = procfs_read(vec_last(&threads), "maps", &text);
    ProcMap map;
    for (Str rest = strbuf_str(&text); procfs_next_map(&rest, &map);)
        add_user_map(out, pid, &map);
    strbuf_free(&text);
    vec_free(&threads);
    return readable;
}

static BuildId build_id_of_notes(const void *bytes, size_t size) {
    return elf_notes_build_id(host_cursor(bytes, size));
}

static BuildId read_build_id(const char *notes_path) {
    StrBuf notes = {0};
    (void)system_file_read(notes_path, &notes);
    BuildId id = build_id_of_notes(notes.ptr, notes.len);
    strbuf_free(&notes);
    return id;
}

BuildId synthesize_kernel_id(void) {
    return read_build_id("/sys/kernel/notes");
}

BuildId synthesize_vdso_id(void) {
    const char *image = (const char *)getauxval(AT_SYSINFO_EHDR);
    const ElfW(Ehdr) *header = (const void *)image;
    for (size_t i = 0; image && i < header->e_phnum; i++) {
        const ElfW(Phdr) *segment = (const void *)(image + header->e_phoff + i * header->e_phentsize);
        BuildId id =
            segment->p_type == PT_NOTE ? build_id_of_notes(image + segment->p_offset, segment->p_filesz) : (BuildId){0};
        if (id.length)
            return id;
    }
    return (BuildId){0};
}

static void add_kernel_map(StrBuf *out, MapRecord map, const BuildId *id, char *path) {
    map.header.misc = PERF_RECORD_MISC_KERNEL;
    map.pid = UINT32_MAX;
    map_record_set_build_id(&map, id);
    add_map(out, &map, str_from(path));
    free(path);
}

// A line of /proc/modules: name, size, references, users, state and address.
static void add_kernel_module(StrBuf *out, Str line) {
    MapRecord map = {0};
    Str name = str_cut(&line, ' '), size = str_cut(&line, ' '), address = str_skip(line, str_find(line, " 0x"));
    if (!str_eat(&address, " 0x") || !str_to_u64(str_cut(&address, ' '), 16, &map.start) || !map.start ||
        !str_to_u64(size, 10, &map.length))
        return;
    char *notes = memory_printf("/sys/module/%.*s/notes/.note.gnu.build-id", STR_ARG(name));
    BuildId id = read_build_id(notes);
    free(notes);
    add_kernel_map(out, map, &id, memory_printf("[%.*s]", STR_ARG(name)));
}

void synthesize_kernel(StrBuf *out) {
    char symbol[8];
    uint64_t start = procfs_kernel_start(symbol);
    if (!start)
        return;
    BuildId id = synthesize_kernel_id();
    add_kernel_map(out, (MapRecord){.start = start, .length = UINT64_MAX - start, .offset = start}, &id,
                   memory_printf("[kernel.kallsyms]%s", symbol));
    StrBuf modules = {0};
    (void)system_file_read("/proc/modules", &modules);
    for (Str rest = strbuf_str(&modules); rest.len;)
        add_kernel_module(out, str_cut(&rest, '\n'));
    strbuf_free(&modules);
}
