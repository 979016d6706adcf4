# Beside each double: `program`, whose first argument names a scenario. In <build>/tests: what the
# real hipcc makes of real.hip, as a program and as a library with per-thread default streams.
foreach(suffix IN ITEMS "" -7)
  if(TARGET double-hip${suffix})
    set(target hip-program${suffix})
    vrs_test_program(${target} rig.c memory.c work.c strains.c)
    target_link_libraries(${target} PRIVATE
      host_scenario hip-headers${suffix} double-hip${suffix} double-roctx${suffix})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME program
      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/hip${suffix})
    if(suffix)
      set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    endif()
  endif()
endforeach()

# It stands in for a function that the sanitizers need before they have started.
if(TARGET double-hip AND NOT VRS_SANITIZE)
  vrs_test_program(hip_slow_search rig.c slow_search.c)
  target_link_libraries(hip_slow_search PRIVATE host_scenario hip-headers double-hip ${CMAKE_DL_LIBS})
endif()

find_program(HIPCC hipcc)
if(HIPCC AND NOT VRS_SANITIZE)
  function(hipcc_program name)
    add_custom_command(OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name} DEPENDS real.hip
      COMMAND ${HIPCC} --offload-arch=gfx906 -O1 -gdwarf-4 ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/real.hip
        -o ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name})
    add_custom_target(build-${name} ALL DEPENDS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name})
  endfunction()
  hipcc_program(hip_real)
  hipcc_program(libhip_real_spt.so -shared -fPIC -fgpu-default-stream=per-thread)
endif()
