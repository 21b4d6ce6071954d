/* LeakSanitizer looks for pointers on the stacks of threads, and knows none of fibers. */
#ifndef KYMO_FIBER_LEAK_CHECKER_H
#define KYMO_FIBER_LEAK_CHECKER_H

/* If LeakSanitizer is in the process, this has it scan the fibers that are left at exit. */
void kymo_prepare_leak_checker(void);

#endif
