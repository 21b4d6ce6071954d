/* glib_server PORT: answers HTTP from a GLib main loop until SIGTERM. */

#include "http.h"

#include <glib-unix.h>

static gboolean quit(gpointer loop)
{
    g_main_loop_quit(loop);
    return G_SOURCE_REMOVE;
}

/* Idles in a nested loop, as a dialog does while it waits for its user. */
static void run_modal_loop(void)
{
    GMainLoop *modal = g_main_loop_new(NULL, FALSE);

    g_timeout_add(800, quit, modal);
    g_main_loop_run(modal);
    g_main_loop_unref(modal);
}

static gboolean serve(int client, G_GNUC_UNUSED GIOCondition events, G_GNUC_UNUSED gpointer data)
{
    char request[REQUEST_BYTES] = "";

    if (read(client, request, sizeof request) <= 0) {
        close(client);
        return G_SOURCE_REMOVE;
    }
    if (starts_with(request, "GET /modal "))
        run_modal_loop();
    handle(request);
    send(client, reply, strlen(reply), MSG_NOSIGNAL);
    return G_SOURCE_CONTINUE;
}

static gboolean admit(int listener, G_GNUC_UNUSED GIOCondition events, G_GNUC_UNUSED gpointer data)
{
    g_unix_fd_add(accept(listener, NULL, NULL), G_IO_IN, serve, NULL);
    return G_SOURCE_CONTINUE;
}

int main(G_GNUC_UNUSED int argc, char **argv)
{
    GMainLoop *loop = g_main_loop_new(NULL, FALSE);

    g_unix_signal_add(SIGTERM, quit, loop);
    g_unix_fd_add(listen_on(argv[1]), G_IO_IN, admit, NULL);
    g_main_loop_run(loop);
}
