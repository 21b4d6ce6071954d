/* One callback of each kind that libuv has. */
#include "uv_callbacks.h"

#include "expect.h"

#include <unistd.h>

static uv_loop_t *loop;
static void (*body)(void);
static union uv_any_handle handle;
static union uv_any_req request;

static void close_handle(uv_handle_t *each, void *unused)
{
    (void)unused;
    if (!uv_is_closing(each))
        uv_close(each, NULL);
}

void close_all_handles(uv_loop_t *of)
{
    uv_walk(of, close_handle, NULL);
}

/* NOLINTBEGIN(misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define CALLBACK(name, ...)                                                                        \
    static void name(__VA_ARGS__)                                                                  \
    {                                                                                              \
        body();                                                                                    \
        close_all_handles(loop);                                                                   \
    }

CALLBACK(on_timer, uv_timer_t *timer)
CALLBACK(on_idle, uv_idle_t *idle)
CALLBACK(on_prepare, uv_prepare_t *prepare)
CALLBACK(on_check, uv_check_t *check)
CALLBACK(on_readable, uv_poll_t *poll, int status, int events)
CALLBACK(on_async, uv_async_t *async)
CALLBACK(on_signal, uv_signal_t *watcher, int number)
CALLBACK(on_file, uv_fs_t *file)
CALLBACK(on_worked, uv_work_t *work, int status)
CALLBACK(on_written, uv_write_t *writing, int status)
CALLBACK(on_closed, uv_handle_t *closed)

static void keep_awake(uv_idle_t *idle)
{
}

static void work_in_pool(uv_work_t *work)
{
}
/* NOLINTEND(misc-unused-parameters) */

static int socket_with_a_byte(void)
{
    int pair[2];

    EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && write(pair[1], "x", 1) == 1);
    return pair[0];
}

/* Nonzero on failure. */
static int arrange(const char *kind)
{
    static uv_idle_t waker;
    static char byte;

    if (strcmp(kind, "timer") == 0)
        return uv_timer_init(loop, &handle.timer) || uv_timer_start(&handle.timer, on_timer, 5, 0);
    if (strcmp(kind, "idle") == 0)
        return uv_idle_init(loop, &handle.idle) || uv_idle_start(&handle.idle, on_idle);
    if (strcmp(kind, "prepare") == 0)
        return uv_prepare_init(loop, &handle.prepare) ||
               uv_prepare_start(&handle.prepare, on_prepare);
    if (strcmp(kind, "check") == 0)
        return uv_idle_init(loop, &waker) || uv_idle_start(&waker, keep_awake) ||
               uv_check_init(loop, &handle.check) || uv_check_start(&handle.check, on_check);
    if (strcmp(kind, "io") == 0)
        return uv_poll_init(loop, &handle.poll, socket_with_a_byte()) ||
               uv_poll_start(&handle.poll, UV_READABLE, on_readable);
    if (strcmp(kind, "async") == 0)
        return uv_async_init(loop, &handle.async, on_async) || uv_async_send(&handle.async);
    if (strcmp(kind, "signal") == 0)
        return uv_signal_init(loop, &handle.signal) ||
               uv_signal_start(&handle.signal, on_signal, SIGUSR1) || raise(SIGUSR1);
    if (strcmp(kind, "fs") == 0)
        return uv_fs_close(loop, &request.fs, socket_with_a_byte(), on_file);
    if (strcmp(kind, "work") == 0)
        return uv_queue_work(loop, &request.work, work_in_pool, on_worked);
    if (strcmp(kind, "write") == 0)
        return uv_pipe_init(loop, &handle.pipe, 0) ||
               uv_pipe_open(&handle.pipe, socket_with_a_byte()) ||
               uv_write(&request.write, &handle.stream, &(uv_buf_t){&byte, 1}, 1, on_written);
    EXPECT(strcmp(kind, "close") == 0 && uv_idle_init(loop, &handle.idle) == 0);
    uv_close(&handle.handle, on_closed);
    return 0;
}

void arrange_callback(uv_loop_t *on, const char *kind, void (*call)(void))
{
    loop = on;
    body = call;
    EXPECT(arrange(kind) == 0);
}
