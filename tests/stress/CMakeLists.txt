vrs_test_program(stress_workload workload.c)
target_include_directories(stress_workload PRIVATE ../programs/host)

add_library(stress_saboteur MODULE saboteur.c)
target_link_libraries(stress_saboteur PRIVATE ${CMAKE_DL_LIBS})

add_custom_target(stress-programs DEPENDS stress_workload stress_saboteur vramscope-command
  vramscope-preload)
