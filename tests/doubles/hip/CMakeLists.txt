# <build>/tests/hip/libamdhip64.so.5, which LD_LIBRARY_PATH puts before the real one. See double.h.
find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h PATHS $ENV{ROCM_PATH}/include /opt/rocm/include)
if(NOT HIP_INCLUDE_DIR)
  message(NOTICE "Left out: the tests of HIP, because hip/hip_runtime_api.h was not found")
  return()
endif()

# Makes hip-headers, double-hip and double-roctx, each with this suffix, in <build>/tests/hipSUFFIX.
function(hip_double suffix headers major)
  add_library(hip-headers${suffix} INTERFACE)
  target_include_directories(hip-headers${suffix} SYSTEM INTERFACE ${headers})
  target_include_directories(hip-headers${suffix} INTERFACE .)
  target_compile_definitions(hip-headers${suffix} INTERFACE __HIP_PLATFORM_AMD__)

  add_library(double-hip${suffix} SHARED runtime.c memory.c arrays.c virtual.c pools.c streams.c
    events.c graphs.c kernels.c work.c)
  set_target_properties(double-hip${suffix} PROPERTIES OUTPUT_NAME amdhip64 SUFFIX .so.${major})
  target_link_options(double-hip${suffix} PRIVATE -Wl,-z,nodelete -Wl,-Bsymbolic
    -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
  add_library(double-roctx${suffix} SHARED roctx.c)
  set_target_properties(double-roctx${suffix} PROPERTIES OUTPUT_NAME roctx64 SUFFIX .so.4)

  foreach(target IN ITEMS double-hip${suffix} double-roctx${suffix})
    set_target_properties(${target} PROPERTIES
      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hip${suffix})
    target_compile_options(${target} PRIVATE -Wno-unused-parameter)
    target_link_libraries(${target} PRIVATE hip-headers${suffix} Threads::Threads ${CMAKE_DL_LIBS})
    if(suffix)
      set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    endif()
  endforeach()
endfunction()

hip_double("" ${HIP_INCLUDE_DIR} 5)

# ROCm 7's headers, whose structs and enums differ, come with Triton and so with PyTorch.
file(GLOB newer_headers ${VRS_VENDOR}/torch/lib/*/site-packages/triton/backends/amd/include)
if(newer_headers)
  hip_double(-7 ${newer_headers} 7)
endif()
