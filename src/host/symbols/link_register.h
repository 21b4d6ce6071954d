/* Whether the link register at a fault still says who called the function. */
#ifndef KYMO_HOST_SYMBOLS_LINK_REGISTER_H
#define KYMO_HOST_SYMBOLS_LINK_REGISTER_H

#include "host/symbols/elf_file.h"

/* `call` is the register's value less 2, as in a CALLER event. True where the file cannot tell. */
bool may_be_caller(struct elf_file *file, uint64_t pc, uint64_t call);

#endif
