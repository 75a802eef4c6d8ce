// A pipe of perf records is parsed once, while it arrives, and snapshots leave no trace in the result.
#include "tests/support/unit.h"

#include "core/base/cursor.h"
#include "loaders/formats/perf/file.h"
#include "loaders/loader.h"

#include <unistd.h>

#define RECORDING "tests/fixtures/seeds/perf/copies.pipe.data"

typedef struct {
    Loader *loader;
    Cursor rest;
    int fd;
    size_t snapshots;
} Writer;

// Each sample is followed by two ends of a round, which make it final.
static void write_record(Writer *writer) {
    static const uint8_t end_of_round[] = {RECORD_FINISHED_ROUND, 0, 0, 0, 0, 0, 8, 0};
    Cursor header = writer->rest;
    bool is_sample = cursor_u32(&header) == RECORD_SAMPLE;
    cursor_skip(&header, sizeof(uint16_t));
    size_t size = cursor_u16(&header);
    assert_int_equal(write(writer->fd, cursor_take(&writer->rest, size), size), size);
    for (int i = 0; is_sample && i < 2; i++)
        assert_int_equal(write(writer->fd, end_of_round, sizeof end_of_round), sizeof end_of_round);
    if (!cursor_left(&writer->rest))
        close(writer->fd);
}

static void snapshot_and_go_on(void *context, __attribute__((unused)) bool has_grown) {
    Writer *writer = context;
    Profile *snapshot = loader_snapshot(writer->loader, (Detail){0}, NULL);
    if (snapshot)
        writer->snapshots++;
    profile_release(snapshot);
    if (cursor_left(&writer->rest))
        write_record(writer);
}

static Loader *loader_of(const char *path) {
    LoadOptions options = {0};
    path_list_add(&options.files, path);
    Loader *loader = loader_new(&options);
    load_options_free(&options);
    return loader;
}

static void assert_same_samples(const Recording *found, const Recording *expected) {
    assert_non_null(found);
    assert_false(found->partial);
    assert_int_equal(found->notes.count, expected->notes.count);
    assert_int_equal(found->stacks.count, expected->stacks.count);
    assert_memory_equal(found->stacks.items, expected->stacks.items, found->stacks.count * sizeof(Stack));
    assert_int_equal(found->events.count, expected->events.count);
    for (size_t i = 0; i < found->events.count; i++) {
        const Event *event = &found->events.items[i], *wanted = &expected->events.items[i];
        assert_int_equal(event->count, wanted->count);
        assert_memory_equal(event->stack, wanted->stack, event->count * sizeof *event->stack);
        assert_true(event->weight == wanted->weight);
    }
}

TEST(a_pipe_is_parsed_once_and_ends_as_its_file) {
    Error error = {0};
    Loader *of_file = loader_of(RECORDING);
    Recording *expected = loader_read_recording(of_file, NULL, &error);
    Input *input = input_open(RECORDING, NULL, &error);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
    Writer writer = {loader_of("-"), cursor_make(input->bytes, input->size), .fd = ends[1]};
    assert_int_equal(write(writer.fd, cursor_take(&writer.rest, PIPE_HEADER_SIZE), PIPE_HEADER_SIZE), PIPE_HEADER_SIZE);
    loader_watch(writer.loader, snapshot_and_go_on, &writer);

    Progress progress = {.phase = NULL};
    Recording *found = loader_read_recording(writer.loader, &progress, &error);
    assert_true(writer.snapshots > 0);
    assert_string_equal(atomic_load(&progress.phase), "Receiving");
    assert_same_samples(found, expected);

    loader_watch(writer.loader, NULL, NULL);
    Recording *rescanned = loader_read_recording(writer.loader, &progress, &error);
    assert_string_equal(atomic_load(&progress.phase), "Reading samples");
    assert_same_samples(rescanned, expected);

    recording_release(rescanned);
    recording_release(found);
    recording_release(expected);
    loader_free(writer.loader);
    loader_free(of_file);
    input_close(input);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_pipe_is_parsed_once_and_ends_as_its_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
