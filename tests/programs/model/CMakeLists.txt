foreach(name IN ITEMS describe rules)
  vrs_test_program(model_${name} ${name}.c)
  target_link_libraries(model_${name} PRIVATE vramscope-analysis PkgConfig::CMOCKA)
endforeach()
