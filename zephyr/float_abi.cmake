# Stops unless the archive passes floats as the image does. The linker would refuse it much later,
# with no word of the remedy. Zephyr passes them in VFP registers only with FPU and FP_HARDABI.
function(lateframe_check_float_abi archive)
  execute_process(COMMAND ${CMAKE_READELF} -A ${archive}
                  OUTPUT_VARIABLE attributes RESULT_VARIABLE status ERROR_QUIET)
  if(NOT status EQUAL 0)
    message(WARNING "The float ABI of ${archive} is not checked, since readelf cannot read it.")
  elseif(NOT attributes MATCHES "Attribute Section: aeabi")
    message(FATAL_ERROR "${archive} is not for 32-bit ARM. Install lateframe with --target TARGET.")
  elseif(attributes MATCHES "Tag_ABI_VFP_args: VFP registers")
    if(NOT CONFIG_FP_HARDABI)
      message(FATAL_ERROR "${archive} is for the hard-float ABI, and this image is not. Install "
                          "lateframe for the target that ends in -eabi, or set CONFIG_FPU=y and "
                          "CONFIG_FP_HARDABI=y.")
    endif()
  elseif(CONFIG_FP_HARDABI)
    message(FATAL_ERROR "${archive} is for the soft-float ABI, and this image has "
                        "CONFIG_FP_HARDABI. Install lateframe for the target that ends in -eabihf.")
  endif()
endfunction()
