/* A libuv loop with a quick timer, and two slow ones of which only one has a name. */
#include <kymo/kymo.h>
#include <kymo/uv.h>

#include <stdio.h>
#include <string.h>

static void on_heartbeat(uv_timer_t *timer)
{
    static int beats;
    KYMO_UV_SCOPE("heartbeat");

    if (++beats == 30)
        uv_close((uv_handle_t *)timer, NULL);
}

static void on_forgotten(uv_timer_t *timer)
{
    uv_sleep(80); /* The mistake: a blocking call, while the whole loop waits. */
    uv_close((uv_handle_t *)timer, NULL);
}

static void on_backup(uv_timer_t *timer)
{
    KYMO_UV_SCOPE("backup");

    on_forgotten(timer);
}

int main(int argc, char **argv)
{
    const char *path = argc > 1 ? argv[1] : "uv_timers.kymo";
    const uv_timer_cb callbacks[] = {on_heartbeat, on_backup, on_forgotten};
    uv_timer_t timers[3];
    uv_loop_t *loop = uv_default_loop();

    if (loop == NULL || kymo_start(NULL) != 0) {
        fputs("uv_timers: cannot start\n", stderr);
        return 1;
    }
    for (unsigned i = 0; i < 3; i++) {
        uv_timer_init(loop, &timers[i]);
        uv_timer_start(&timers[i], callbacks[i], i * 150, 10);
    }
    kymo_uv_run(kymo_executor_open("main loop"), loop, UV_RUN_DEFAULT);
    uv_loop_close(loop);

    int error = kymo_save(path);

    if (error != 0)
        fprintf(stderr, "uv_timers: cannot save %s: %s\n", path, strerror(-error));
    return error != 0;
}
