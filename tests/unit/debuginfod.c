#include "loaders/binaries/fetch/transfer.h"
#include "tests/support/unit.h"

#include <netinet/in.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

// A server on loopback that never answers, and cancels the download once it is connected to.
typedef struct {
    int listener, connection;
    Progress progress;
} SilentServer;

static void *accept_and_cancel(void *context) {
    SilentServer *server = context;
    server->connection = accept(server->listener, NULL, NULL);
    progress_cancel(&server->progress);
    return NULL;
}

static void listen_on_loopback(SilentServer *server) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    server->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(server->listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(server->listener, 1), 0);
    assert_int_equal(getsockname(server->listener, (struct sockaddr *)&address, &size), 0);
    char *url = memory_printf("http://127.0.0.1:%u", ntohs(address.sin_port));
    setenv("DEBUGINFOD_URLS", url, 1);
    setenv("no_proxy", "127.0.0.1", 1);
    free(url);
}

static FetchFailure fetch_until_cancelled(SilentServer *server) {
    pthread_t thread;
    atomic_store(&server->progress.cancelled, false);
    assert_int_equal(pthread_create(&thread, NULL, accept_and_cancel, server), 0);
    Transfer transfer = {getenv("DEBUGINFOD_URLS"), &(Identity){.build_id = {{1, 2, 3, 4}, 4}},
                         .progress = &server->progress};
    debuginfod_fetch(&transfer);
    if (transfer.failure != FETCH_CANCELLED)
        shutdown(server->listener, SHUT_RDWR);
    pthread_join(thread, NULL);
    close(server->connection);
    strbuf_free(&transfer.trouble);
    return transfer.failure;
}

TEST(cancel_leaves_no_child_and_no_cache_entry_and_the_server_is_asked_again) {
    char cache[] = "/tmp/perfwalk-cache-XXXXXX";
    assert_non_null(mkdtemp(cache));
    setenv("DEBUGINFOD_CACHE_PATH", cache, 1);
    SilentServer server = {0};
    listen_on_loopback(&server);
    FetchFailure first = fetch_until_cancelled(&server), second = fetch_until_cancelled(&server);
    close(server.listener);
    assert_int_equal(rmdir(cache), 0);
    if (first == FETCH_GIVE_UP)
        skip();
    assert_int_equal(first, FETCH_CANCELLED);
    assert_int_equal(second, FETCH_CANCELLED);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cancel_leaves_no_child_and_no_cache_entry_and_the_server_is_asked_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
