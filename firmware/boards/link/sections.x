/* The layout of every program, whether Rust's linker or GNU's links it. */

INCLUDE memory.x
ENTRY(reset)

/* At each reset QEMU zeroes whatever a segment covers beyond its bytes in the file. Naming the
   segments lets .noinit stay out of all of them. */
PHDRS
{
  text PT_LOAD;
  data PT_LOAD;
}

SECTIONS
{
  .vectors : { KEEP(*(.vectors)) } > FLASH :text
  .text : { *(.text .text.*) } > FLASH
  .rodata : { *(.rodata .rodata.*) } > FLASH

  .init_array : ALIGN(4)
  {
    __init_array_start = .;
    KEEP(*(SORT(.init_array.*) .init_array))
    __init_array_end = .;
  } > FLASH

  .data : ALIGN(8)
  {
    __data_start = .;
    *(.data .data.*)
    . = ALIGN(4);
    __data_end = .;
  } > RAM AT > FLASH :data
  __data_image = LOADADDR(.data);

  .bss (NOLOAD) : ALIGN(4)
  {
    __bss_start = .;
    *(.bss .bss.* COMMON)
    . = ALIGN(4);
    __bss_end = .;
  } > RAM :NONE

  .noinit (NOLOAD) : ALIGN(8)
  {
    *(.noinit .noinit.*)
    . = ALIGN(8);
    end = .; /* Where newlib's heap starts. */
  } > RAM :NONE

  /* Nothing unwinds. */
  /DISCARD/ : { *(.ARM.exidx .ARM.exidx.* .ARM.extab .ARM.extab.*) }
}

__ram_start = ORIGIN(RAM);
__ram_end = ORIGIN(RAM) + LENGTH(RAM);
ASSERT(end + 2K <= __ram_end, "statics leave less than 2 KB of RAM for the stack")

/* A Cortex-M program takes over one of these by defining a function of that name. */
PROVIDE(SVC_Handler = unexpected_exception);
PROVIDE(PendSV_Handler = unexpected_exception);
PROVIDE(SysTick_Handler = unexpected_exception);
PROVIDE(TIMER1_IRQHandler = unexpected_exception);
