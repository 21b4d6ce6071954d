/* host RECORDING [PLUGIN]...: for -finstrument-functions. Loads, calls and unloads each plugin. */
#include <kymo/kymo.h>

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((noinline)) static void slow_function(void)
{
    usleep(30000);
}

__attribute__((noinline)) static void tracing_function(uintptr_t value)
{
    KYMO_RECORD_CALLER();
    KYMO_RECORD_LINE(value, 7); /* the line event */
}

__attribute__((noinline)) static void outer_function(void)
{
    slow_function();
    tracing_function(5); /* the caller event */
    slow_function();
}

static int call_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    int (*entry)(int) = NULL;

    if (plugin == NULL || (*(void **)&entry = dlsym(plugin, "plugin_entry")) == NULL)
        return 1;
    printf("%p\n", *(void **)&entry);
    return entry(1) != 4 || dlclose(plugin) != 0;
}

int main(int argc, char **argv)
{
    int failures = argc < 2 || kymo_start(NULL) != 0;

    outer_function();
    for (int i = 2; i < argc; i++)
        failures += call_plugin(argv[i]);
    return failures != 0 || kymo_save(argv[1]) != 0;
}
