vrs_test_program(resource_adaptors adaptors.c)
target_link_libraries(resource_adaptors PRIVATE vrs_private PkgConfig::CMOCKA)
vrs_test_program(resource_stacked stacked.c)
add_subdirectory(tracking)
