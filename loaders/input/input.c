#include "loaders/input/input.h"

#include "core/base/bounds.h"
#include "core/base/fatal.h"
#include "core/base/utf8.h"
#include "loaders/input/decode.h"
#include "loaders/input/mapping.h"
#include "loaders/system/own_places.h"
#include "loaders/system/safe_path.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HEAD_BYTES = 256 << 10,
    COPY_BYTES = 256 << 10,
    MAX_LAYERS = 3,
    POLL_MILLISECONDS = 50,
    INTERRUPTED_POLLS = 40 // After Ctrl-C, the writer may take this long to write what it holds.
};

static Input *new_input(const char *name, const char *path) {
    Input *input = memory_zeroed(1, sizeof *input);
    input->name = memory_strdup(name);
    input->path = memory_strdup_or_null(path);
    input->bytes = (const uint8_t *)"";
    return input;
}

static bool fail_with_errno(Error *error, const char *action) {
    int code = errno;
    const char *remedy = NULL;
    if (code == ENOENT)
        remedy = "check the path";
    else if (code == EACCES)
        remedy = "make it readable to this user, with chown or chmod";
    else if (code == ENOMEM)
        remedy = "raise the limit on memory (ulimit -v)";
    error_set(error, remedy, "cannot %s: %s", action, strerror(code));
    errno = code;
    return false;
}

static bool map_file(Input *input, int fd, size_t size, Error *error) {
    MappedFile *mapping = size ? mapping_new(fd, size) : NULL;
    if (size && !mapping)
        return fail_with_errno(error, "map it");
    mapping_free(input->mapping);
    input->mapping = mapping;
    input->bytes = mapping ? mapping_bytes(mapping) : (const uint8_t *)"";
    input->size = size;
    return true;
}

static bool fail_to_spool(Error *error) {
    return error_set(error, "set TMPDIR to a writable directory with room for it", "cannot keep a temporary copy: %s",
                     strerror(errno));
}

static int open_spool(void) {
    const char *directory = getenv("TMPDIR");
    char *path = memory_printf("%s/perfwalk-XXXXXX", directory && *directory ? directory : "/tmp");
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    free(path);
    // A bare container may have no directory to write to.
    return fd >= 0 ? fd : memfd_create("perfwalk", MFD_CLOEXEC);
}

static bool write_all(int fd, const uint8_t *bytes, size_t length) {
    while (length) {
        ssize_t written = write(fd, bytes, length);
        if (written < 0 && errno != EINTR)
            return false;
        bytes += MAX(written, 0);
        length -= (size_t)MAX(written, 0);
    }
    return true;
}

// A source of bytes, and the most that it may give.
typedef struct {
    InputReader *read;
    void *context;
    uint64_t limit;
} Stream;

static uint64_t unpacking_limit(uint64_t packed_size) {
    uint64_t by_ratio = MIN(packed_size, LIMIT_UNPACKED_BYTES) * LIMIT_UNPACK_RATIO;
    return MIN(MAX(by_ratio, LIMIT_UNPACK_GRACE), LIMIT_UNPACKED_BYTES);
}

static bool copy_stream(Stream stream, int fd, uint64_t *size, Progress *progress, Error *error) {
    uint8_t *buffer = memory_alloc(COPY_BYTES, 1);
    bool good = true;
    while (good) {
        int64_t length = stream.read(stream.context, buffer, COPY_BYTES, error);
        if (length == 0)
            break;
        *size += (uint64_t)MAX(length, 0);
        if (length < 0)
            good = false;
        else if (*size > stream.limit)
            good = error_set(error, "if it is a real profile, unpack it first",
                             "it unpacks to more than the limit of %llu MB", (unsigned long long)(stream.limit >> 20));
        else if (!write_all(fd, buffer, (size_t)length))
            good = fail_to_spool(error);
        else if (!progress_set(progress, *size))
            good = error_set_cancelled(error);
    }
    free(buffer);
    return good;
}

// Replaces the input's bytes by the stream's.
static bool spool(Input *input, Stream stream, Progress *progress, Error *error) {
    int fd = open_spool();
    if (fd < 0)
        return fail_to_spool(error);
    uint64_t size = 0;
    bool good = copy_stream(stream, fd, &size, progress, error) && map_file(input, fd, (size_t)size, error);
    close(fd);
    return good;
}

typedef struct {
    Decoder *decoder;
    const Input *input;
} Unpacking;

static int64_t read_unpacked(void *context, void *buffer, size_t capacity, __attribute__((unused)) Error *error) {
    Unpacking *unpacking = context;
    size_t from = decoder_position(unpacking->decoder), length = decoder_read(unpacking->decoder, buffer, capacity);
    input_release(unpacking->input, from - MIN(from, 1 << 16), decoder_position(unpacking->decoder));
    return (int64_t)length;
}

static bool unpack(Input *input, Decoder *decoder, uint64_t limit, Progress *progress, Error *error) {
    progress_begin(progress, "Unpacking", 0);
    if (!spool(input, (Stream){read_unpacked, &(Unpacking){decoder, input}, limit}, progress, error))
        return false;
    if (decoder_finished(decoder))
        return true;
    if (input->size == 0)
        return error_set_offset(error, decoder_position(decoder), "copy the file again", "the %s data is damaged",
                                decoder_name(decoder));
    free(input->note);
    input->note = memory_printf("The %s data is damaged or cut short at byte %zu; what came before that was read.",
                                decoder_name(decoder), decoder_position(decoder));
    return true;
}

// A tar of one text file would otherwise pass for that text, with a garbled first line.
static bool check_packing(const Input *input, Error *error) {
    static const struct {
        size_t offset;
        const char *magic, *name;
    } others[] = {
        {257, "ustar", "tar"}, {4, "1AY&SY", "bzip2"}, {0, "7z\xbc\xaf\x27\x1c", "7z"}, {0, "\x04\x22\x4d\x18", "lz4"}};
    Str head = str_slice(input_head(input), 0, 512);
    bool is_binary = str_find_char(head, '\0') != STR_NOT_FOUND || !utf8_valid(head);
    for (size_t i = 0; is_binary && i < COUNT_OF(others); i++)
        if (str_starts(str_skip(head, others[i].offset), others[i].magic))
            return error_set(error, "unpack it first; only gzip, zstd and xz are unpacked on the way in",
                             "it is packed with %s", others[i].name);
    return true;
}

static bool unwrap(Input *input, uint64_t packed_size, Progress *progress, Error *error) {
    for (int layers = 0;; layers++) {
        Decoder *decoder = decoder_new(input->bytes, input->size);
        if (!decoder)
            break;
        bool good = layers < MAX_LAYERS ? unpack(input, decoder, unpacking_limit(packed_size), progress, error)
                                        : error_set(error, "unpack it first", "it is packed too many times over");
        decoder_free(decoder);
        if (!good)
            return false;
    }
    if (str_starts(input_head(input), "\xef\xbb\xbf")) {
        input->bytes += 3;
        input->size -= 3;
    }
    if (input->size == 0)
        return error_set(error, "check that the recording was written", "the input is empty");
    return check_packing(input, error);
}

typedef struct {
    int fd;
    Progress *progress;
    InputTap *tap; // Or NULL.
    void *context;
    const char *name;
    bool has_begun;
    unsigned polls_after_interrupt;
} Pipe;

static int64_t read_pipe(void *context, void *buffer, size_t capacity, Error *error) {
    Pipe *pipe = context;
    while (!progress_cancelled(pipe->progress)) {
        bool is_ready = poll(&(struct pollfd){.fd = pipe->fd, .events = POLLIN}, 1, POLL_MILLISECONDS) > 0;
        if (!is_ready && fatal_was_interrupted())
            pipe->polls_after_interrupt++;
        if (pipe->polls_after_interrupt > INTERRUPTED_POLLS)
            return 0;
        ssize_t length = is_ready ? read(pipe->fd, buffer, capacity) : -1;
        if (length < 0 && is_ready && errno != EINTR && errno != EAGAIN) {
            fail_with_errno(error, "read it");
            return -1;
        }
        if (length > 0 && !pipe->has_begun) {
            pipe->has_begun = true;
            fatal_spare_interrupt(true);
        }
        if (pipe->tap)
            pipe->tap(pipe->context, pipe->name, (Str){buffer, (size_t)MAX(length, 0)});
        if (length >= 0)
            return length;
    }
    error_set_cancelled(error);
    return -1;
}

static bool spool_pipe(Input *input, Pipe pipe, Error *error) {
    pipe.name = input->name;
    bool good = spool(input, (Stream){read_pipe, &pipe, UINT64_MAX}, pipe.progress, error);
    if (good && fatal_was_interrupted())
        input->note = memory_strdup("Ctrl-C ended the input; this is what had arrived.");
    fatal_spare_interrupt(false);
    return good;
}

static bool read_descriptor(Input *input, Pipe pipe, Error *error) {
    int fd = pipe.fd;
    struct stat status;
    if (fstat(fd, &status) != 0)
        return fail_with_errno(error, "read it");
    input->modified_at = status.st_mtime;
    if (S_ISDIR(status.st_mode) && input->path) {
        input->is_directory = true;
        input->bytes = NULL;
        return true;
    }
    if (isatty(fd))
        return error_set(error, "name a file, or pipe a profile in", "it is a terminal");
    if ((S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) && read(fd, &(char){0}, 1) != 0)
        return error_set(error, "name a file, or pipe a profile in", "it is a device");
    progress_begin(pipe.progress, "Receiving", 0);
    bool mapped = S_ISREG(status.st_mode) && status.st_size > 0 && lseek(fd, 0, SEEK_CUR) == 0 &&
                  map_file(input, fd, (size_t)status.st_size, error);
    return (mapped || spool_pipe(input, pipe, error)) && unwrap(input, input->size, pipe.progress, error);
}

static Input *finish(Input *input, bool good, Error *error) {
    if (good)
        return input;
    int code = errno;
    error_in_file(error, input->name);
    input_close(input);
    errno = code;
    return NULL;
}

Input *input_open(const char *path, Progress *progress, Error *error) {
    return input_open_tapped(path, NULL, NULL, progress, error);
}

Input *input_open_tapped(const char *path, InputTap *tap, void *context, Progress *progress, Error *error) {
    if (strcmp(path, "-") == 0) {
        Input *input = new_input("standard input", NULL);
        return finish(input, read_descriptor(input, (Pipe){STDIN_FILENO, progress, tap, .context = context}, error),
                      error);
    }
    Input *input = new_input(path, path);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return finish(input, fail_with_errno(error, "open it"), error);
    bool good = read_descriptor(input, (Pipe){fd, progress, tap, .context = context}, error);
    close(fd);
    return finish(input, good, error);
}

Input *input_open_descriptor(const char *path, int fd, Error *error) {
    Input *input = new_input(path, path);
    return finish(input, read_descriptor(input, (Pipe){.fd = fd}, error), error);
}

static bool fail_to_open(Error *error) {
    int code = errno;
    if (code == EISDIR || code == EINVAL)
        error_set(error, NULL, "it is not a regular file");
    else if (code == SAFE_FOREIGN)
        error_set(error, NULL, "it belongs to another user");
    else
        fail_with_errno(error, "open it");
    errno = code;
    return false;
}

// Takes what one of safe_path.h's functions gave, and closes it.
static Input *map_regular(const char *path, int fd, const struct stat *status, Error *error) {
    Input *input = new_input(path, path);
    if (fd < 0)
        return finish(input, fail_to_open(error), error);
    input->modified_at = status->st_mtime;
    bool good = map_file(input, fd, (size_t)status->st_size, error);
    close(fd);
    return finish(input, good, error);
}

Input *input_open_regular(const char *path, Error *error) {
    struct stat status;
    return map_regular(path, safe_open(path, &status), &status, error);
}

Input *input_open_written_by(const char *path, uid_t writer, Error *error) {
    struct stat status;
    return map_regular(path, safe_open_written_by(path, writer, &status), &status, error);
}

static bool map_copy(Input *input, int fd, size_t size, Error *error) {
    input->copy_fd = open_spool();
    input->is_copy = input->copy_fd >= 0;
    if (!input->is_copy || !own_disk_has_room(input->copy_fd, size))
        return fail_to_spool(error);
    size_t copied = 0;
    while (copied < size) {
        ssize_t length = TEMP_FAILURE_RETRY(sendfile(input->copy_fd, fd, NULL, size - copied));
        if (length < 0)
            return fail_to_spool(error);
        if (length == 0)
            break;
        copied += (size_t)length;
    }
    return map_file(input, input->copy_fd, copied, error);
}

Input *input_open_detached(const char *path, Error *error) {
    struct stat status;
    int fd = safe_open(path, &status);
    if (fd < 0 || own_mount_holds(fd))
        return map_regular(path, fd, &status, error);
    Input *input = new_input(path, path);
    input->modified_at = status.st_mtime;
    bool good = map_copy(input, fd, (size_t)status.st_size, error);
    close(fd);
    return finish(input, good, error);
}

int input_reopen(const Input *input) {
    return input->is_copy ? fcntl(input->copy_fd, F_DUPFD_CLOEXEC, 0) : safe_open(input->name, &(struct stat){0});
}

Input *input_from_reader(const char *name, InputReader *read, void *context, uint64_t packed_size, Progress *progress,
                         Error *error) {
    Input *input = new_input(name, NULL);
    progress_begin(progress, "Unpacking", 0);
    bool good = spool(input, (Stream){read, context, unpacking_limit(packed_size)}, progress, error) &&
                unwrap(input, packed_size, progress, error);
    return finish(input, good, error);
}

Input *input_from_memory(const char *name, const void *bytes, size_t size) {
    Input *input = new_input(name, NULL);
    input->bytes = bytes;
    input->size = size;
    return input;
}

Str input_head(const Input *input) {
    return input->bytes ? (Str){(const char *)input->bytes, MIN(input->size, HEAD_BYTES)} : STR("");
}

void input_release(const Input *input, size_t from, size_t to) {
    if (input->mapping)
        mapping_release(input->mapping, from, to);
}

bool input_intact(const Input *input, Error *error) {
    if (!input->mapping || !mapping_shrank(input->mapping))
        return true;
    error_set(error, "wait until it is written, then open it again", "the file shrank while it was being read");
    return error_in_file(error, input->name);
}

void input_close(Input *input) {
    if (!input)
        return;
    mapping_free(input->mapping);
    if (input->is_copy)
        close(input->copy_fd);
    free(input->name);
    free(input->path);
    free(input->note);
    free(input);
}
