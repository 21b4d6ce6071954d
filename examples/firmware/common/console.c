#include "console.h"

#include "board.h"

void print(const char *text)
{
    for (; *text != '\0'; text++)
        board_write(text, 1);
}

void print_number(uint64_t number)
{
    char digits[20];
    size_t first = sizeof digits;

    do {
        digits[--first] = (char)('0' + number % 10);
        number /= 10;
    } while (number != 0);
    board_write(digits + first, sizeof digits - first);
}

int print_dump_line(void *context, const char *line, size_t size)
{
    (void)context;
    board_write(line, size);
    return 0;
}
