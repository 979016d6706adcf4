find_path(HEAPTRACK_INCLUDE_DIR heaptrack_api.h)
if(HEAPTRACK_INCLUDE_DIR)
  add_executable(workload workload.c)
  target_compile_options(workload PRIVATE -O2 -fomit-frame-pointer)
  target_include_directories(workload SYSTEM PRIVATE ${HEAPTRACK_INCLUDE_DIR})
  target_link_libraries(workload PRIVATE vramscope Threads::Threads)
endif()

add_library(blocks MODULE blocks.c)
target_compile_options(blocks PRIVATE -O2 -fomit-frame-pointer)
target_link_libraries(blocks PRIVATE vramscope)

add_library(resources_workload OBJECT resources.c resources_vramscope.c)
target_compile_options(resources_workload PRIVATE -O2 -fomit-frame-pointer)
target_link_libraries(resources_workload PUBLIC vramscope Threads::Threads)

set(VRS_RMM ${VRS_VENDOR}/rmm CACHE PATH "Where the wheels of bench/rmm.txt are installed")
if(EXISTS ${VRS_RMM}/librmm AND NOT VRS_SANITIZE)
  add_executable(resources resources_rmm.cpp)
  set_target_properties(resources PROPERTIES CXX_STANDARD 17)
  target_compile_options(resources PRIVATE -O3 -g0 -fomit-frame-pointer) # as RMM's own release
  target_compile_definitions(resources PRIVATE NDEBUG RMM_LOG_ACTIVE_LEVEL=RAPIDS_LOGGER_LOG_LEVEL_INFO
    LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE)
  target_include_directories(resources SYSTEM PRIVATE ${VRS_RMM}/librmm/include
    ${VRS_RMM}/librmm/include/rapids ${VRS_RMM}/rapids_logger/include ${VRS_VENDOR}/cuda-13.0/include)
  target_link_libraries(resources PRIVATE resources_workload ${VRS_RMM}/librmm/lib64/librmm.so
    ${VRS_RMM}/rapids_logger/lib64/librapids_logger.so ${CMAKE_DL_LIBS})
endif()

if(TARGET double-hip)
  add_executable(hip_calls hip_calls.c)
  target_compile_options(hip_calls PRIVATE -O2 -fomit-frame-pointer)
  target_link_libraries(hip_calls PRIVATE hip-headers double-hip)
endif()

add_executable(planning planning.c)
target_link_libraries(planning PRIVATE vramscope-analysis)

add_executable(training training.c)
target_compile_options(training PRIVATE -O2 -fomit-frame-pointer)
target_link_libraries(training PRIVATE vramscope)
