/* joining OUTPUT FILE SIZE...: joins the streams of those sizes, which follow each other in FILE.
 */
#include "expect.h"
#include "host/input/parts.h"

#include <fcntl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    EXPECT(argc >= 3);

    size_t count = (size_t)argc - 3;
    struct stream_part *parts = allocate(count, sizeof *parts);
    struct diagnostics diagnostics = {0};
    int output = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0600);
    int input = open(argv[2], O_RDONLY);
    uint64_t size = 0;

    EXPECT(output >= 0 && input >= 0);
    for (size_t i = 0; i < count; size += parts[i++].size)
        parts[i] = (struct stream_part){input, size, strtoull(argv[3 + i], NULL, 10)};

    bool is_joined = join_streams(parts, count, output, &size, &diagnostics);

    if (is_joined)
        EXPECT(lseek(output, 0, SEEK_END) == (off_t)size);
    else
        fprintf(stderr, "%s\n", diagnostics.error);
    diagnostics_free(&diagnostics);
    free(parts);
    return !is_joined;
}
