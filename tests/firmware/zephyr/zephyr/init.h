/* Stands in for Zephyr's header. The test calls the function itself. */
extern int (*const module_init)(void);

#define SYS_INIT(function, level, priority) int (*const module_init)(void) = function
