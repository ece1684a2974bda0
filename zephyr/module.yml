# This module has not been built yet, since CI has no Zephyr. docs/zephyr.md is its manual.
name: lateframe
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
