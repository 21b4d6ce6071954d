/* core_death CORE: prints how its process died, its registers, and the word at the top of its
 * stack. */
#include "expect.h"
#include "host/region/core_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    EXPECT(argc == 2);

    int descriptor = open(argv[1], O_RDONLY);
    struct core_file core;
    const struct core_death *death = &core.death;
    uint64_t top = 0;

    EXPECT(descriptor >= 0);
    core_file_open(&core, (struct blob){descriptor, (uint64_t)lseek(descriptor, 0, SEEK_END)});
    EXPECT(core_read_memory(&core, death->sp, &top, sizeof top) == sizeof top);
    printf("signal %" PRIu32 "\ncode %" PRId32 "\naddress %" PRIu64 "\nthread %" PRIu32
           "\npc %" PRIu64 "\ntop %" PRIu64 "\n",
           death->signal, death->code, death->address, death->thread, death->pc, top);
    for (uint32_t i = 0; i < death->register_count; i++)
        printf("%" PRIu32 " %" PRIu64 "\n", i, death->registers[i]);
    core_file_close(&core);
    return 0;
}
