# Man pages, completions and the command reference, all from the commands' tables in src/cli.
# A program writes them at build time. It is linked from the command's own objects.

option(VRS_MANUAL "Generate the man pages and the shells' completions" ON)
if(NOT VRS_MANUAL OR VRS_FUZZ)
  return()
endif()
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(NOTICE "Left out: the man pages and completions, because a cross build needs "
    "CMAKE_CROSSCOMPILING_EMULATOR to generate them")
  return()
endif()

set(manual_source ${PROJECT_SOURCE_DIR}/src/manual)
set(share ${PROJECT_BINARY_DIR}/share)
set(reference ${PROJECT_BINARY_DIR}/commands.md)
set(completions bash-completion/completions/vramscope zsh/site-functions/_vramscope
  fish/vendor_completions.d/vramscope.fish)

file(GLOB manual_sources CONFIGURE_DEPENDS ${manual_source}/*.c)
add_executable(vramscope-manual ${manual_sources} ${PROJECT_SOURCE_DIR}/src/mpi/command.c)
get_target_property(command_libraries vramscope-command LINK_LIBRARIES)
target_link_libraries(vramscope-manual PRIVATE
  "$<FILTER:$<TARGET_OBJECTS:vramscope-command>,EXCLUDE,/cli/main[.]c[.]>" ${command_libraries})
add_dependencies(vramscope-manual vramscope-command)
target_compile_options(vramscope-manual PRIVATE -Wmissing-prototypes)

set(completion_files "")
set(completion_folders "")
foreach(completion IN LISTS completions)
  get_filename_component(folder ${completion} DIRECTORY)
  list(APPEND completion_files ${share}/${completion})
  list(APPEND completion_folders ${share}/${folder})
  install(FILES ${share}/${completion} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
endforeach()

add_custom_command(OUTPUT ${reference} ${share}/man/man1/vramscope.1 ${completion_files}
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${share}/man/man1
  COMMAND ${CMAKE_COMMAND} -E make_directory ${share}/man/man1 ${completion_folders}
  COMMAND vramscope-manual ${manual_source} ${share} ${reference}
  DEPENDS vramscope-manual ${manual_source}/completion.bash ${manual_source}/completion.zsh
    ${manual_source}/completion.fish
  COMMENT "" VERBATIM)
add_custom_target(manual ALL DEPENDS ${reference})

add_custom_target(refresh-commands VERBATIM
  COMMAND ${CMAKE_COMMAND} -E copy ${reference} ${PROJECT_SOURCE_DIR}/docs/commands.md)
add_dependencies(refresh-commands manual)

install(DIRECTORY ${share}/man/man1 TYPE MAN PATTERN vramscope-mpi.1 EXCLUDE)
if(TARGET vramscope-mpi)
  install(FILES ${share}/man/man1/vramscope-mpi.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1
    COMPONENT mpi)
endif()
