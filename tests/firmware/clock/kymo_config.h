/* The ready-made counters, and SysTick's bare value, which is right with one reload value only. */
#if defined(USES_SYSTICK)
#define KYMO_SYSTICK_HZ 25000000
#elif defined(USES_DWT)
#define KYMO_DWT_HZ 25000000
#else
extern uint32_t flipped_bits;
#define KYMO_COUNTER() (*(volatile uint32_t *)0xe000e018 ^ flipped_bits)
#define KYMO_COUNTER_BITS 24
#define KYMO_COUNTER_HZ 25000000
#endif
