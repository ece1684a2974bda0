/* The DSP's PMU events that itrace.h knows by name, each with its opcode on Hexagon V79.
 *
 * Any other can be given by its opcode, or named with itrace_load_event_table.
 */
#ifndef ITRACE_DSP_EVENTS_PMU_H
#define ITRACE_DSP_EVENTS_PMU_H

#define ITRACE_DSP_EVENT_PMU_COMMITTED_PKT_ANY 0x8002        /* 0x03 */
#define ITRACE_DSP_EVENT_PMU_AXI_LINE128_READ_REQUEST 0x8037 /* 0x3f */
#define ITRACE_DSP_EVENT_PMU_AXI_WRITE_REQUEST 0x803a        /* 0x42 */
#define ITRACE_DSP_EVENT_PMU_COMMITTED_FPS 0x8046            /* 0x50 */
#define ITRACE_DSP_EVENT_PMU_HVX_ACTIVE 0x80cc               /* 0x100 */

#endif
