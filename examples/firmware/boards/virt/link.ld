MEMORY {
    CODE (rx) : ORIGIN = 0x80000000, LENGTH = 256K
    RAM (rw) : ORIGIN = 0x80040000, LENGTH = 256K
}

PHDRS {
    code PT_LOAD;
    data PT_LOAD;
}

ENTRY(reset)

SECTIONS {
    .text : { KEEP(*(.text.start)) *(.text*) *(.rodata* .srodata*) } > CODE :code

    /* First, so that it stays put between builds. In no segment, or a loader would clear it. */
    .noinit (NOLOAD) : { noinit_start = .; *(.noinit*) noinit_end = .; } > RAM :NONE

    .data : { *(.data* .sdata*) } > RAM :data
    .bss (NOLOAD) : ALIGN(4) { bss_start = .; *(.bss* .sbss*) . = ALIGN(4); bss_end = .; } > RAM :NONE

    stack_top = ORIGIN(RAM) + LENGTH(RAM);
    ASSERT(stack_top - bss_end >= 32K, "There is no room for the stacks")
}
