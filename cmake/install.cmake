# What `make install` installs. Every path in it is relative, so the prefix can be moved.
include(CMakePackageConfigHelpers)

# How to get from one installed folder to another.
function(vrs_way from to out)
  get_filename_component(from "${from}" ABSOLUTE BASE_DIR ${CMAKE_INSTALL_PREFIX})
  get_filename_component(to "${to}" ABSOLUTE BASE_DIR ${CMAKE_INSTALL_PREFIX})
  file(RELATIVE_PATH way "${from}" "${to}")
  string(REGEX REPLACE "/$" "" way "${way}")
  set(${out} "${way}" PARENT_SCOPE)
endfunction()

set_target_properties(vramscope vramscope-analysis PROPERTIES INSTALL_RPATH "$ORIGIN")
set_target_properties(vramscope-analysis PROPERTIES EXPORT_NAME analysis)
install(TARGETS vramscope vramscope-analysis EXPORT vramscope
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/vramscope TYPE INCLUDE)

vrs_way(${CMAKE_INSTALL_BINDIR} ${CMAKE_INSTALL_LIBDIR} bin_to_lib)
set_target_properties(vramscope-command PROPERTIES
  EXPORT_NAME command INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS vramscope-command EXPORT vramscope)
if(TARGET vramscope-mpi)
  set_target_properties(vramscope-mpi PROPERTIES
    INSTALL_RPATH "$ORIGIN/${bin_to_lib}" INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS vramscope-mpi COMPONENT mpi)
endif()

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/vramscope)
install(EXPORT vramscope FILE vramscope-config.cmake NAMESPACE vramscope:: DESTINATION ${config_dir})
write_basic_package_version_file(vramscope-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/vramscope-config-version.cmake DESTINATION ${config_dir})

vrs_way(${CMAKE_INSTALL_LIBDIR}/pkgconfig . pkgconfig_to_prefix)
vrs_way(. ${CMAKE_INSTALL_LIBDIR} prefix_to_lib)
vrs_way(. ${CMAKE_INSTALL_INCLUDEDIR} prefix_to_include)
function(vrs_install_pkgconfig name description requires)
  configure_file(cmake/vramscope.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
vrs_install_pkgconfig(vramscope "Annotations, memory resources and back ends for GPU memory" "")
vrs_install_pkgconfig(vramscope-analysis "Reading traces, planning memory and placing weights"
  "vramscope = ${PROJECT_VERSION}")

install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
if(VRS_PYTHON_DIR)
  install(DIRECTORY python/vramscope DESTINATION ${VRS_PYTHON_DIR} PATTERN __pycache__ EXCLUDE)
endif()
