/* For QEMU's mps2-an385. The benchmark's own code is apart, so that the rest is kymo and libgcc. */
ENTRY(reset)

SECTIONS
{
    .bench 0 : { KEEP(*(.vectors)) *bench_*.o(.text* .rodata*) }
    .text : { *(.text* .rodata*) }
    .ARM.exidx : { *(.ARM.exidx*) }
    .data 0x20000000 : { *(.data*) }
    .bench_memory : { *bench_*.o(.bss*) }
    .bss : { *(.bss*) }
    stack_top = 0x20100000;
}
