cmake_minimum_required(VERSION 3.18)

file(STRINGS include/vramscope/status.h version_line REGEX "#define VRS_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(vramscope VERSION ${version} DESCRIPTION "Tells where a program's GPU memory went"
  LANGUAGES C)

# One layout for every prefix, so that an installation can be moved from one to another.
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where the libraries go, from the prefix")
include(GNUInstallDirs)

option(VRS_TESTS "Build the tests and the benchmarks" OFF)
option(VRS_FUZZ "Of the tests, build only the libFuzzer targets, which need clang" OFF)
option(VRS_WERROR "Treat warnings as errors" OFF)
set(VRS_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address;undefined")
set(VRS_VENDOR ${PROJECT_BINARY_DIR}/vendor CACHE PATH "Where scripts/fetch_cuda.py put its files")
set(VRS_PYTHON_DIR lib/python3/dist-packages CACHE STRING
  "Where the Python package goes, from the prefix; empty leaves it out")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set_property(GLOBAL PROPERTY RULE_MESSAGES OFF)
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef
  -Wno-missing-field-initializers $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>
  -fasynchronous-unwind-tables
  $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes> $<$<BOOL:${VRS_WERROR}>:-Werror>)
if(VRS_SANITIZE)
  string(REPLACE ";" "," VRS_SANITIZE "${VRS_SANITIZE}")
  add_compile_options(-fsanitize=${VRS_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${VRS_SANITIZE})
endif()
if(VRS_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

include(cmake/dependencies.cmake)
add_subdirectory(src)
add_subdirectory(python)
add_subdirectory(examples)
if(VRS_TESTS)
  enable_language(CXX)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
include(cmake/manual.cmake)
include(cmake/install.cmake)
include(cmake/debian.cmake)
