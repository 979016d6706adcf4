vrs_test_program(every_event every_event.c)
vrs_test_program(puppet puppet.c)
vrs_test_program(ring_churn ring_churn.c)
target_link_libraries(ring_churn PRIVATE vrs_private vramscope-analysis)
vrs_test_program(meters meters.c)
target_link_libraries(meters PRIVATE vramscope-analysis)
vrs_test_program(list_calls list_calls.c)
target_link_libraries(list_calls PRIVATE vramscope-analysis)
vrs_test_program(query_calls query_calls.c)
target_link_libraries(query_calls PRIVATE vramscope-analysis)

set(model_sources base/arena.c base/array.c plan/replay/pieces.c plan/replay/torch.c
  plan/replay/torch_inherit.c)
list(TRANSFORM model_sources PREPEND ${PROJECT_SOURCE_DIR}/src/)
add_library(torch_model_sources OBJECT ${model_sources})
set_target_properties(torch_model_sources PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(torch_model_sources PUBLIC vrs_private)
vrs_test_program(torch_model torch_model.c)
target_link_libraries(torch_model PRIVATE torch_model_sources)

# The tests compile these two themselves, in many ways. Here they get the warnings and the linters.
add_library(symbols_sources OBJECT symbols.c symbols.cpp)
target_link_libraries(symbols_sources PRIVATE vramscope)

add_executable(fold_trace fold_trace.c)
target_link_libraries(fold_trace PRIVATE vrs_outside)

vrs_test_program(struct_sizes struct_sizes.c)
target_link_libraries(struct_sizes PRIVATE vramscope-analysis PkgConfig::CMOCKA)

add_library(double-torn-reads MODULE ${PROJECT_SOURCE_DIR}/tests/doubles/torn_reads.c)
target_link_libraries(double-torn-reads PRIVATE vrs_private)
