/* SysTick, which every Cortex-M has. It counts down and wraps every 0.67 s; see kymo_tick. */
#define KYMO_COUNTER() (~*(volatile uint32_t *)0xe000e018)
#define KYMO_COUNTER_BITS 24
#define KYMO_COUNTER_HZ 25000000

#define KYMO_RING_ITEMS 2048
#define KYMO_MAX_HOLDUPS 8

/* Start-up leaves this section alone, so the recording outlasts a reset. */
#define KYMO_REGION_SECTION ".noinit"
