# What `make test-aarch64` builds: the unit tests, and enough to record and report.
add_custom_target(unit-programs)
add_dependencies(unit-programs every_event pool vramscope-command vramscope-preload)

function(vrs_unit_test name)
  add_executable(unit_${name} ${name}.c ${ARGN})
  target_link_libraries(unit_${name} PRIVATE vrs_outside PkgConfig::CMOCKA)
  add_dependencies(unit-programs unit_${name})
endfunction()

foreach(name IN ITEMS varint crc32c map intervals spool symbol timeline units text)
  vrs_unit_test(${name})
endforeach()

vrs_unit_test(pack)

# These two take a trace as their argument.
vrs_unit_test(damage outcome.c)
vrs_unit_test(out_of_memory outcome.c)
foreach(function IN ITEMS malloc calloc reallocarray strndup vasprintf tsearch mmap)
  target_link_options(unit_out_of_memory PRIVATE -Wl,--wrap=${function})
endforeach()
