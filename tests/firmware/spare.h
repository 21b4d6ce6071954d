/* RAM past the image, which start-up leaves alone and a test can load. */
#ifndef SPARE_H
#define SPARE_H

#include <stdint.h>

extern uint32_t spare[] __asm__("stack_top");

#endif
