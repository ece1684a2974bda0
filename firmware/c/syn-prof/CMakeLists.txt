cmake_minimum_required(VERSION 3.16)
project(syn_prof C)
find_package(lateframe REQUIRED)

set(boards ${CMAKE_CURRENT_SOURCE_DIR}/../../boards)
add_executable(syn-prof.elf main.c ${boards}/c/startup.c)
target_link_libraries(syn-prof.elf lateframe::lateframe m)
target_compile_options(syn-prof.elf PRIVATE -Os -Wall -Wextra -Werror)
target_link_options(syn-prof.elf PRIVATE
  --specs=rdimon.specs -nostartfiles -Tsections.x -L${boards}/link -L${boards}/link/mps2-an386
  -Wl,--fatal-warnings)
