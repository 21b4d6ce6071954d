/* hanging RECORDING: for -finstrument-functions, as C or C++. Saves while calls are open. */
#include <kymo/kymo.h>

#include <pthread.h>
#include <unistd.h>

static void *exits_early(void *argument)
{
    pthread_exit(argument);
}

static int hangs(const char *path, int value)
{
    KYMO_RECORD_ENTRY(KYMO_EVENT_READ_ENTRY, (unsigned)value);
#ifdef __cplusplus
    KYMO_RECORD_EXIT(KYMO_EVENT_READ_EXIT, -1, path, value);
#endif
    usleep(300000);
    return kymo_save(path);
}

int main(int argc, char **argv)
{
    pthread_t thread;

    return argc != 2 || kymo_start(NULL) != 0 ||
           pthread_create(&thread, NULL, exits_early, NULL) != 0 ||
           pthread_join(thread, NULL) != 0 || hangs(argv[1], 3) != 0;
}
