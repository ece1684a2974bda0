# It takes KERNEL, the folder of FreeRTOS's source; FREERTOS_PORT; and BOARD, as QEMU names that.
cmake_minimum_required(VERSION 3.16)
project(freertos C)
add_compile_options(-Os -Wall -Wextra -Werror -ffunction-sections -fdata-sections)
find_package(lateframe REQUIRED)

add_library(freertos_config INTERFACE)
target_include_directories(freertos_config INTERFACE .)
target_link_libraries(freertos_config INTERFACE lateframe::lateframe)
set(FREERTOS_HEAP 4)
add_subdirectory(${KERNEL} kernel)

set(boards ${CMAKE_CURRENT_SOURCE_DIR}/../../boards)
add_link_options(--specs=rdimon.specs --specs=nano.specs -nostartfiles -Tsections.x
  -L${boards}/link -L${boards}/link/${BOARD} -Wl,--fatal-warnings)
add_executable(faults.elf faults.c board.c ${boards}/c/startup.c)
add_executable(size.elf size.c board.c ${boards}/c/startup.c)
target_link_libraries(faults.elf freertos_kernel)
target_link_libraries(size.elf freertos_kernel)
