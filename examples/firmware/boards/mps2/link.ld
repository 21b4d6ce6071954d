MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 256K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 256K
}

PHDRS {
    code PT_LOAD;
    data PT_LOAD;
}

ENTRY(reset)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH :code
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH :code

    /* First, so that it stays put between builds. In no segment, or a loader would clear it. */
    .noinit (NOLOAD) : { noinit_start = .; *(.noinit*) noinit_end = .; } > RAM :NONE

    .data : ALIGN(4) { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH :data
    data_in_flash = LOADADDR(.data);
    .bss (NOLOAD) : ALIGN(4) { bss_start = .; *(.bss*) . = ALIGN(4); bss_end = .; } > RAM :NONE

    stack_top = ORIGIN(RAM) + LENGTH(RAM);
    ASSERT(stack_top - bss_end >= 8K, "There is no room for the stack")
}
