# For each fetched version, <build>/tests/cuda-VERSION/{driver,runtime,cupti,nvml}: one library a
# folder, so that LD_LIBRARY_PATH says which of them a test's machine has. See double.h.

function(cuda_double version part file)
  set(target double-${part}-${version})
  add_library(${target} SHARED ${ARGN})
  string(REGEX MATCH "^lib([^.]+)(.+)" _ ${file})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${CMAKE_MATCH_1} SUFFIX ${CMAKE_MATCH_2}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/cuda-${version}/${part}
    SKIP_BUILD_RPATH ON)
  target_link_options(${target} PRIVATE -Wl,-z,nodelete -Wl,-Bsymbolic-functions)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  vrs_use_cuda(${target} ${version})
  if(part STREQUAL driver)
    target_include_directories(${target} INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
  else()
    target_link_libraries(${target} PRIVATE double-driver-${version})
  endif()
endfunction()

# The constants of a header that begin with `prefix`, as a C array of their names without `hidden`.
function(name_table header array prefix hidden out)
  file(STRINGS ${header} lines REGEX "^ *${prefix}[A-Za-z0-9_]+ *= *[0-9]+,")
  list(FILTER lines EXCLUDE REGEX "${prefix}SIZE ")
  list(TRANSFORM lines REPLACE "^ *${hidden}([A-Za-z0-9_]+) *= *([0-9]+),.*" "[\\2] = \"\\1\",\n")
  string(JOIN "" lines ${lines})
  set(${out} "${${out}}static const char *const ${array}[] = {\n${lines}};\n" PARENT_SCOPE)
endfunction()

foreach(version IN LISTS FETCHED_CUDA_VERSIONS)
  set(vendor ${VRS_VENDOR}/cuda-${version})
  file(GLOB cupti RELATIVE ${vendor}/lib ${vendor}/lib/libcupti.so.*)
  file(GLOB cudart RELATIVE ${vendor}/lib ${vendor}/lib/libcudart.so.*)
  cuda_double(${version} driver libcuda.so.1
    driver.c contexts.c blocks.c contents.c memory.c pools.c virtual.c work.c graphs.c)
  cuda_double(${version} runtime ${cudart} runtime.c)
  cuda_double(${version} cupti ${cupti} callbacks.c activity.c records.c queries.c)
  cuda_double(${version} nvml libnvidia-ml.so.1 nvml.c)

  # What PyTorch's libc10_cuda needs: more functions, and symbols versioned by the library's name.
  if(version STREQUAL MAIN_CUDA_VERSION)
    target_sources(double-driver-${version} PRIVATE attributes.c)
    target_sources(double-nvml-${version} PRIVATE nvml_queries.c)
    target_sources(double-runtime-${version} PRIVATE runtime_queries.c)
    target_link_options(double-runtime-${version} PRIVATE -Wl,--default-symver)
  endif()

  # From 13.2 on, the real CUPTI answers nothing without a driver.
  if(version VERSION_LESS 13.2)
    target_compile_definitions(double-cupti-${version} PRIVATE REAL_CUPTI="${vendor}/lib/${cupti}")
    continue()
  endif()
  set(names "")
  foreach(api DRIVER RUNTIME)
    string(TOLOWER ${api} lower)
    name_table(${vendor}/include/cupti_${lower}_cbid.h ${lower}_names
      CUPTI_${api}_TRACE_CBID_ CUPTI_${api}_TRACE_CBID_ names)
  endforeach()
  name_table(${vendor}/include/cupti_result.h result_names CUPTI_ "" names)
  file(CONFIGURE OUTPUT ${version}/names.h CONTENT "${names}")
  target_include_directories(double-cupti-${version} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${version})
endforeach()
