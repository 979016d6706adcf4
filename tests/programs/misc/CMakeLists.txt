vrs_test_program(every_event every_event.c)
vrs_test_program(meters meters.c)
target_link_libraries(meters PRIVATE vramscope-analysis)
vrs_test_program(list_calls list_calls.c)
target_link_libraries(list_calls PRIVATE vramscope-analysis)
vrs_test_program(query_calls query_calls.c)
target_link_libraries(query_calls PRIVATE vramscope-analysis)

# The tests compile these two themselves, in many ways. Here they get the warnings and the linters.
add_library(symbols_sources OBJECT symbols.c symbols.cpp)
target_link_libraries(symbols_sources PRIVATE vramscope)
