/*
 * SysTick's bare value is the cheapest clock here, and is right only because the board's reload
 * value is 0xffffff. Under a kernel, replace these three lines with KYMO_SYSTICK_HZ.
 */
#define KYMO_COUNTER() (~*(volatile uint32_t *)0xe000e018)
#define KYMO_COUNTER_BITS 24
#define KYMO_COUNTER_HZ 25000000

#define KYMO_RING_ITEMS 2048
#define KYMO_MAX_HOLDUPS 8

/* Start-up leaves this section alone, so the recording outlasts a reset. */
#define KYMO_REGION_SECTION ".noinit"
