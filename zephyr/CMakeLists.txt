if(CONFIG_LATEFRAME)
  set(lateframe_archive ${CONFIG_LATEFRAME_PREFIX}/lib/liblateframe.a)
  if(NOT EXISTS ${lateframe_archive})
    message(FATAL_ERROR "There is no ${lateframe_archive}. Run `cargo xtask install --prefix DIR "
                        "--target TARGET` in lateframe, and set CONFIG_LATEFRAME_PREFIX to DIR.")
  endif()

  zephyr_include_directories(${CONFIG_LATEFRAME_PREFIX}/include)
  zephyr_library_import(lateframe_recorder ${lateframe_archive})
  zephyr_library_named(lateframe_port)
  zephyr_library_sources(port.c)
  zephyr_library_sources_ifdef(CONFIG_LATEFRAME_SHELL shell.c)
endif()
