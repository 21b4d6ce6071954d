/* How libdw is to look for a module's separate debug files. */
#ifndef KYMO_HOST_SYMBOLS_DEBUG_FILES_H
#define KYMO_HOST_SYMBOLS_DEBUG_FILES_H

#include <elfutils/libdwfl.h>

extern const Dwfl_Callbacks debug_file_search;

#endif
