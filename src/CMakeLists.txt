set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wmissing-prototypes -fno-semantic-interposition)
add_link_options(-Wl,--as-needed -Wl,-z,now -Wl,-z,relro)

add_library(vrs_public INTERFACE)
target_include_directories(vrs_public INTERFACE ${PROJECT_SOURCE_DIR}/include)
add_library(vrs_private INTERFACE)
target_include_directories(vrs_private INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(vrs_private INTERFACE vrs_public)

# What both sides use. It needs nothing but libc.
add_library(vrs_common STATIC
  base/backend_table.c base/crc32c.c base/launcher.c base/map.c base/place.c base/system.c
  base/text.c trace/encode.c trace/schema.c trace/witness.c)
target_link_libraries(vrs_common PUBLIC vrs_private ${CMAKE_DL_LIBS})

# libvramscope: what runs inside the user's process. It is never unloaded.
file(GLOB recorder_sources CONFIGURE_DEPENDS recorder/*.c resource/*.c)
list(FILTER recorder_sources EXCLUDE REGEX "/preload\\.c$")
add_library(vramscope SHARED base/status.c ${recorder_sources})
target_link_libraries(vramscope PUBLIC $<BUILD_INTERFACE:vrs_public> PRIVATE vrs_common Threads::Threads)
target_link_options(vramscope PRIVATE -Wl,-z,nodelete -Wl,-Bsymbolic-functions)

# A library that `vramscope run` loads into the program. It finds libvramscope one folder up.
function(vrs_add_plugin name)
  add_library(vramscope-${name} MODULE ${ARGN})
  target_link_libraries(vramscope-${name} PRIVATE vramscope Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(vramscope-${name} PRIVATE -Wl,-z,nodelete)
  set_target_properties(vramscope-${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/vramscope INSTALL_RPATH "$ORIGIN/..")
  install(TARGETS vramscope-${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/vramscope)
endfunction()

vrs_add_plugin(preload recorder/preload.c)
target_link_libraries(vramscope-preload PRIVATE vrs_private)

# Back ends see the public headers alone, and what they share in backends/support.
add_library(vrs_backend_support STATIC backends/support/handles.c backends/support/notify.c)
target_include_directories(vrs_backend_support PUBLIC abi backends/support)
target_link_libraries(vrs_backend_support PUBLIC vrs_public)
if(OPENCL_INCLUDE_DIR)
  file(GLOB opencl_sources CONFIGURE_DEPENDS backends/opencl/*.c)
  vrs_add_plugin(opencl ${opencl_sources})
  target_link_libraries(vramscope-opencl PRIVATE vrs_backend_support)
  target_include_directories(vramscope-opencl SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
endif()
if(CUDA_INCLUDE_DIRS)
  file(GLOB cuda_sources CONFIGURE_DEPENDS backends/cuda/*.c)
  vrs_add_plugin(cuda ${cuda_sources})
  target_link_libraries(vramscope-cuda PRIVATE vrs_backend_support)
  target_include_directories(vramscope-cuda SYSTEM PRIVATE ${CUDA_INCLUDE_DIRS})
endif()
file(GLOB hip_sources CONFIGURE_DEPENDS backends/hip/*.c)
vrs_add_plugin(hip ${hip_sources})
target_link_libraries(vramscope-hip PRIVATE vrs_backend_support)
target_compile_options(vramscope-hip PRIVATE -ftls-model=initial-exec) # it is preloaded
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT VRS_WERROR)
  # `rep stos` is slow to start, and each call zeroes a few hundred bytes. clang-tidy lacks the flag.
  set_source_files_properties(backends/hip/functions.c PROPERTIES
    COMPILE_OPTIONS -mstringop-strategy=libcall)
endif()
target_link_options(vramscope-hip PRIVATE -Wl,-Bsymbolic-functions)
file(GLOB torch_sources CONFIGURE_DEPENDS backends/torch/*.c)
vrs_add_plugin(torch ${torch_sources})
target_link_libraries(vramscope-torch PRIVATE vrs_backend_support)
target_compile_options(vramscope-torch PRIVATE -fexceptions) # PyTorch's pass through it

# Everything that runs outside the program. The shared library exports its public part.
file(GLOB outside_sources CONFIGURE_DEPENDS
  plan/*.c plan/graph/*.c
  plan/onnx/*.c
  plan/pack/*.c
  compare/*.c
  fold/*.c
  job/*.c
  output/*.c pass/*.c
  residency/manager/*.c
  plan/replay/*.c
  residency/checkpoint/*.c
  residency/model/*.c
  residency/fit/*.c
  base/*.c trace/*.c input/*.c import/*.c analysis/*.c calls/*.c render/*.c export/*.c)
get_target_property(common_sources vrs_common SOURCES)
list(TRANSFORM common_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(REMOVE_ITEM outside_sources ${common_sources} ${CMAKE_CURRENT_SOURCE_DIR}/base/status.c)
add_library(vrs_outside OBJECT ${outside_sources})
target_link_libraries(vrs_outside PUBLIC vrs_common vramscope PkgConfig::ANALYSIS_DEPS Threads::Threads m
  ${VRS_DEMANGLER})

# Pairs of counters are stored one by one; loading them as a vector then stalls, for every event.
set_source_files_properties(analysis/ledger.c trace/cursor.c resource/tracking.c PROPERTIES
  COMPILE_OPTIONS -fno-tree-slp-vectorize)

add_library(vramscope-analysis SHARED)
target_link_libraries(vramscope-analysis PUBLIC vramscope PRIVATE vrs_outside)
foreach(library IN ITEMS vramscope vramscope-analysis)
  set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/lib${library}.map)
  target_link_options(${library} PRIVATE -Wl,--version-script=${version_script})
  set_target_properties(${library} PROPERTIES LINK_DEPENDS ${version_script}
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endforeach()

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.c ring/*.c launch/*.c live/*.c)
file(GLOB page_sources CONFIGURE_DEPENDS page/*.c)
file(GLOB web_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/web/*)
set(embed_page ${PROJECT_SOURCE_DIR}/cmake/embed_page.cmake)
add_custom_command(OUTPUT page_template.c DEPENDS ${web_files} ${embed_page} COMMENT "" VERBATIM
  COMMAND ${CMAKE_COMMAND} -DWEB=${PROJECT_SOURCE_DIR}/web -DOUTPUT=page_template.c -P ${embed_page})
add_executable(vramscope-command ${command_sources} ${page_sources} page_template.c)
target_link_libraries(vramscope-command PRIVATE vrs_outside PkgConfig::CURSES Threads::Threads util)
set_target_properties(vramscope-command PROPERTIES OUTPUT_NAME vramscope)

find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND)
  add_executable(vramscope-mpi mpi/command.c mpi/main.c mpi/wire.c
    cli/arguments.c cli/command.c cli/help.c cli/reading.c cli/terms.c cli/values.c)
  target_link_libraries(vramscope-mpi PRIVATE vrs_outside MPI::MPI_C)
else()
  message(NOTICE "Left out: vramscope-mpi, because MPI was not found")
endif()

# Inlining across the reader and the ledger makes `report` faster by a twentieth. The objects also
# hold plain code, so that nothing else has to be linked that slow way.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT VRS_SANITIZE AND NOT VRS_WERROR)
  target_compile_options(vrs_outside PRIVATE -flto -ffat-lto-objects)
  target_link_options(vrs_outside INTERFACE
    $<IF:$<STREQUAL:$<TARGET_PROPERTY:NAME>,vramscope-command>,-flto=auto,-fno-lto>)
endif()
