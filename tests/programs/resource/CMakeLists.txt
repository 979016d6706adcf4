vrs_test_program(resource_adaptors adaptors.c)
target_link_libraries(resource_adaptors PRIVATE vrs_private PkgConfig::CMOCKA)
vrs_test_program(resource_stacked stacked.c)
add_subdirectory(tracking)
vrs_test_program(resource_model model.c model_device.c model_faults.c model_run.c model_subjects.c
  model_threads.c)
vrs_test_program(resource_suballocators suballocators.c)
target_link_libraries(resource_suballocators PRIVATE vrs_private PkgConfig::CMOCKA)
