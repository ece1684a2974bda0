/* Start-up for C programs on a Cortex-M. With newlib's rdimon, stdio and exit reach the host. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CPACR (*(volatile uint32_t *)0xE000ED88)

typedef void function(void);

extern char __data_start[], __data_end[], __data_image[], __bss_start[], __bss_end[], __ram_end[];
extern function *__init_array_start[], *__init_array_end[];
extern function initialise_monitor_handles, SVC_Handler, PendSV_Handler, SysTick_Handler;
extern function TIMER1_IRQHandler;
extern int main(void);

void reset(void) {
#ifdef __ARM_FP
    CPACR |= 0xFu << 20; /* The FPU is off at reset. */
    __asm__ volatile("dsb\n isb" ::: "memory");
#endif
    memcpy(__data_start, __data_image, (uintptr_t)__data_end - (uintptr_t)__data_start);
    memset(__bss_start, 0, (uintptr_t)__bss_end - (uintptr_t)__bss_start);
    initialise_monitor_handles();
    for (function **constructor = __init_array_start; constructor != __init_array_end;) {
        (*constructor++)();
    }
    exit(main());
}

/* newlib's exit names this, and it would come from the start files that this one replaces. */
void _fini(void) {}

void unexpected_exception(void) {
    uint32_t number;
    __asm__ volatile("mrs %0, ipsr" : "=r"(number));
    fprintf(stderr, "unexpected exception %u\n", (unsigned)number);
    _Exit(101);
}

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    function *handlers[25];
} vectors = {
    __ram_end,
    {reset, unexpected_exception, unexpected_exception, [10] = SVC_Handler, [13] = PendSV_Handler,
     SysTick_Handler, [24] = TIMER1_IRQHandler},
};
