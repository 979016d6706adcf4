find_package(Threads REQUIRED)
find_package(PkgConfig)
if(PkgConfig_FOUND)
  pkg_check_modules(ANALYSIS_DEPS QUIET IMPORTED_TARGET libdw libelf libzstd zlib yajl sqlite3)
  pkg_check_modules(CURSES QUIET IMPORTED_TARGET ncursesw) # for the command alone
endif()
if(NOT ANALYSIS_DEPS_FOUND OR NOT CURSES_FOUND)
  message(FATAL_ERROR
    "vramscope needs pkg-config and the development files of libdw, libelf, zstd, zlib, yajl, "
    "SQLite and ncursesw.\n"
    "`make setup` installs them on Debian, and lists them elsewhere.")
endif()

if(NOT VRS_DEMANGLER)
  set(VRS_DEMANGLER -l:libstdc++.so.6) # what to link for __cxa_demangle
endif()

# The back end needs only the headers. The loader is for the example and the tests.
find_path(OPENCL_INCLUDE_DIR CL/cl_layer.h)
find_library(OPENCL_LIBRARY OpenCL)
if(NOT OPENCL_INCLUDE_DIR)
  message(NOTICE "Left out: the OpenCL back end, because CL/cl_layer.h was not found")
endif()

# The CUDA back end needs only headers too: those of the first place that has them all. Each
# FETCHED_CUDA_VERSIONS entry names a folder ${VRS_VENDOR}/cuda-VERSION with include/ and lib/.
file(GLOB fetched_cuda ${VRS_VENDOR}/cuda-*)
list(SORT fetched_cuda COMPARE NATURAL ORDER DESCENDING)
list(TRANSFORM fetched_cuda REPLACE ".*/cuda-" "" OUTPUT_VARIABLE FETCHED_CUDA_VERSIONS)
set(VRS_CUDA_ROOT "" CACHE PATH "The one CUDA toolkit to take headers from")
set(cuda_roots ${fetched_cuda} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda /opt/cuda /usr)
if(VRS_CUDA_ROOT)
  set(cuda_roots ${VRS_CUDA_ROOT})
endif()
foreach(root IN LISTS cuda_roots)
  file(GLOB cupti_header ${root}/include/cupti.h ${root}/extras/CUPTI/include/cupti.h)
  if(cupti_header AND EXISTS ${root}/include/cuda.h AND EXISTS ${root}/include/nvtx3/nvToolsExt.h)
    list(TRANSFORM cupti_header REPLACE "/cupti\\.h$" "" OUTPUT_VARIABLE CUDA_INCLUDE_DIRS)
    list(APPEND CUDA_INCLUDE_DIRS ${root}/include)
    break()
  endif()
endforeach()
if(NOT CUDA_INCLUDE_DIRS)
  message(NOTICE "Left out: the CUDA back end, because cupti.h, cuda.h and nvtx3/ were not found. "
                 "`make setup` fetches them")
endif()
