# Everything lands in <build>/tests, where pytest finds it by name.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

function(vrs_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE vramscope Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

function(vrs_test_library name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE vramscope Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

add_subdirectory(fuzz)
if(VRS_FUZZ)
  return()
endif()
add_subdirectory(gpu)

add_library(fork-guard STATIC programs/fork_guard.c)
target_link_options(fork-guard INTERFACE -Wl,--undefined=guard_forks)
if(VRS_SANITIZE MATCHES address)
  link_libraries($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:fork-guard>)
endif()

add_subdirectory(stress)
add_subdirectory(unit)
add_subdirectory(programs/checkpoint)
add_subdirectory(programs/host)
add_subdirectory(programs/misc)
add_subdirectory(programs/model)
add_subdirectory(programs/opencl)
add_subdirectory(programs/plan)
add_subdirectory(programs/python)
add_subdirectory(programs/residency)
add_subdirectory(programs/resource)

# Most CUDA tests run on one version: the newest whose real CUPTI can walk the double's buffers.
set(MAIN_CUDA_VERSION 13.0)

# Compiles a target against one version's real headers. clang-tidy sees each file once.
function(vrs_use_cuda target version)
  target_include_directories(${target} SYSTEM PRIVATE ${VRS_VENDOR}/cuda-${version}/include)
  if(NOT version STREQUAL MAIN_CUDA_VERSION)
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
endfunction()

add_subdirectory(doubles/cuda)
add_subdirectory(doubles/hip)
add_subdirectory(programs/cuda)
add_subdirectory(programs/hip)
add_subdirectory(programs/torch_allocator)
add_subdirectory(programs/resource/conformance) # after the doubles
