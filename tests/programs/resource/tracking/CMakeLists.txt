include_directories(../../host)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_library(tracking_rig OBJECT rig.c)
target_link_libraries(tracking_rig PUBLIC vramscope PkgConfig::CMOCKA)
foreach(name IN ITEMS books threads stacks)
  vrs_test_program(tracking_${name} ${name}.c)
  target_link_libraries(tracking_${name} PRIVATE tracking_rig)
endforeach()
target_compile_options(tracking_stacks PRIVATE -O2 -fomit-frame-pointer)

vrs_test_program(tracking_text text.cpp)
target_compile_options(tracking_text PRIVATE -O2 -g -fomit-frame-pointer)
set_target_properties(tracking_text PROPERTIES ENABLE_EXPORTS ON)
