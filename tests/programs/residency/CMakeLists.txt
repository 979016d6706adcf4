add_executable(residency main.c rig.c placement.c report.c rules.c faults.c random.c threads.c)
target_include_directories(residency PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_libraries(residency PRIVATE vrs_outside PkgConfig::CMOCKA Threads::Threads)
target_link_options(residency PRIVATE -Wl,--wrap=malloc -Wl,--wrap=calloc)
