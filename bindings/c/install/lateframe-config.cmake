# Gives lateframe::lateframe, which is static, and on a host also lateframe::shared.
get_filename_component(_lateframe_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(_lateframe_include "${_lateframe_prefix}/include;${_lateframe_prefix}/include/spinnaker")

if(NOT TARGET lateframe::lateframe)
  separate_arguments(_lateframe_system UNIX_COMMAND "@STATIC_FLAGS@ @LINK_FLAGS@")
  add_library(lateframe::lateframe STATIC IMPORTED)
  set_target_properties(lateframe::lateframe PROPERTIES
    IMPORTED_LOCATION "${_lateframe_prefix}/lib/liblateframe.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_lateframe_include}"
    INTERFACE_LINK_LIBRARIES "${_lateframe_system}")
endif()

set(_lateframe_shared "${_lateframe_prefix}/lib/liblateframe${CMAKE_SHARED_LIBRARY_SUFFIX}")
if(NOT TARGET lateframe::shared AND EXISTS "${_lateframe_shared}")
  add_library(lateframe::shared SHARED IMPORTED)
  set_target_properties(lateframe::shared PROPERTIES
    IMPORTED_LOCATION "${_lateframe_shared}"
    INTERFACE_INCLUDE_DIRECTORIES "${_lateframe_include}")
endif()
