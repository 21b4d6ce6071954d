/* A library for host.c to load. PLUGIN names its inner function. */
#ifndef PLUGIN
#define PLUGIN first_plugin
#endif

int plugin_entry(int value);

__attribute__((noinline)) static int PLUGIN(int value)
{
    __asm__ volatile("");
    return value + 1;
}

int plugin_entry(int value)
{
    return PLUGIN(value) * 2;
}
