# <build>/tests/hip/libamdhip64.so.5, which LD_LIBRARY_PATH puts before the real one. See double.h.
find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h PATHS $ENV{ROCM_PATH}/include /opt/rocm/include)
if(NOT HIP_INCLUDE_DIR)
  message(NOTICE "Left out: the tests of HIP, because hip/hip_runtime_api.h was not found")
  return()
endif()

add_library(hip-headers INTERFACE)
target_include_directories(hip-headers SYSTEM INTERFACE ${HIP_INCLUDE_DIR})
target_compile_definitions(hip-headers INTERFACE __HIP_PLATFORM_AMD__)

add_library(double-hip SHARED runtime.c memory.c pools.c streams.c work.c)
set_target_properties(double-hip PROPERTIES OUTPUT_NAME amdhip64 SUFFIX .so.5
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hip)
target_link_options(double-hip PRIVATE -Wl,-z,nodelete)
target_link_libraries(double-hip PRIVATE hip-headers Threads::Threads)
