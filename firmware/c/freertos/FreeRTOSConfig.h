#ifndef FREERTOS_CONFIG_H
#define FREERTOS_CONFIG_H

#include "board.h"

#ifndef SLEEPS
#define SLEEPS 1
#endif

#define configCPU_CLOCK_HZ BOARD_HERTZ
#define configTICK_RATE_HZ 1000
#define configTICK_TYPE_WIDTH_IN_BITS TICK_TYPE_WIDTH_32_BITS
#define configUSE_PREEMPTION 1
#define configUSE_TICKLESS_IDLE SLEEPS
#define configUSE_IDLE_HOOK SLEEPS
#define configUSE_TICK_HOOK 0
#define configUSE_MUTEXES 1
#define configMAX_PRIORITIES 7
#define configMINIMAL_STACK_SIZE 170
#define configSTACK_DEPTH_TYPE uint32_t
#define configTOTAL_HEAP_SIZE 7600
#define configENABLE_MPU 0
#define configCHECK_HANDLER_INSTALLATION 0
#define configMAX_SYSCALL_INTERRUPT_PRIORITY 0x80
#define configPRE_SLEEP_PROCESSING(ticks) (board_sleep(), (ticks) = 0)
#define INCLUDE_vTaskDelay 1
#define INCLUDE_xTaskDelayUntil 1
#define INCLUDE_vTaskDelete 1
#define INCLUDE_vTaskSuspend 1

#ifdef __ARM_FP
#define vPortSVCHandler SVC_Handler
#define xPortPendSVHandler PendSV_Handler
#define xPortSysTickHandler SysTick_Handler
#endif

/* Few, so that the program can have more. */
#define LATEFRAME_FREERTOS_TASKS 5
#ifndef UNRECORDED
#include <lateframe_freertos.h>
#endif

#endif
