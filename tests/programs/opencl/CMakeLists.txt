set(doubles ${PROJECT_SOURCE_DIR}/tests/doubles)

# One source makes every kind of plug-in. The definitions say how each differs from a sound one.
function(vrs_test_plugin name)
  vrs_test_library(plugin-${name} plugin.c)
  target_compile_definitions(plugin-${name} PRIVATE NAME="${name}" ${ARGN})
endfunction()

vrs_test_plugin(alpha)
vrs_test_plugin(beta)
vrs_test_plugin(older "TABLE_SIZE=offsetof(vrs_backend,stop)")
vrs_test_plugin(newer "TABLE_SIZE=sizeof(table)")
vrs_test_plugin(alien ABI=99)
vrs_test_plugin(failing FAILS=true)
vrs_test_plugin(eager REGISTERS_ITSELF=true)
vrs_test_plugin(unwanted IS_WANTED=false)

vrs_test_program(plugin_host plugin_host.c)
vrs_test_program(run_subject run_subject.c)
vrs_test_library(user-preload user_preload.c)
vrs_test_library(double-crashing-driver ${doubles}/crashing_driver.c)

if(NOT VRS_SANITIZE)
  vrs_test_program(run_subject_asan run_subject.c)
  target_compile_options(run_subject_asan PRIVATE -fsanitize=address)
  target_link_options(run_subject_asan PRIVATE -fsanitize=address)
endif()

if(NOT OPENCL_INCLUDE_DIR OR NOT OPENCL_LIBRARY)
  return()
endif()
include_directories(SYSTEM ${OPENCL_INCLUDE_DIR})
add_compile_definitions(CL_TARGET_OPENCL_VERSION=300 CL_USE_DEPRECATED_OPENCL_1_0_APIS
  CL_USE_DEPRECATED_OPENCL_1_1_APIS CL_USE_DEPRECATED_OPENCL_1_2_APIS)

add_library(opencl_rig OBJECT rig.c)
target_link_libraries(opencl_rig PUBLIC ${OPENCL_LIBRARY})
foreach(name memory failures enqueue commands annotated transfers calls)
  vrs_test_program(opencl_${name} ${name}.c)
  target_link_libraries(opencl_${name} PRIVATE opencl_rig)
endforeach()
vrs_test_program(opencl_dlopen dlopen_loader.c)

vrs_test_library(double-discrete-gpu ${doubles}/layer.c ${doubles}/discrete_gpu.c)
vrs_test_library(double-late-callbacks ${doubles}/layer.c ${doubles}/late_callbacks.c)
vrs_test_library(user-layer ${doubles}/layer.c user_layer.c)
target_include_directories(user-layer PRIVATE ${doubles})

vrs_test_library(double-old-loader ${doubles}/old_loader.c)
set_target_properties(double-old-loader PROPERTIES OUTPUT_NAME OpenCL SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/double-old-loader)

pkg_check_modules(OPEN_MPI IMPORTED_TARGET ompi-c)
if(OPEN_MPI_FOUND)
  vrs_test_program(opencl_ranks ranks.c)
  target_link_libraries(opencl_ranks PRIVATE opencl_rig PkgConfig::OPEN_MPI)
endif()
