# The Debian packages of `make deb`. vramscope-mpi is apart, so that vramscope needs no MPI.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_CONTACT "The vramscope maintainers" CACHE STRING "The packages' Maintainer field")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/compress_man_pages.cmake)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

string(TOUPPER ${CMAKE_INSTALL_DEFAULT_COMPONENT_NAME} main)
set(CPACK_DEBIAN_${main}_PACKAGE_NAME vramscope)
set(CPACK_DEBIAN_${main}_PACKAGE_SUGGESTS "python3 (>= 3.10)")
set(CPACK_DEBIAN_${main}_DESCRIPTION "\
It records every allocation, kernel and copy of an unmodified CUDA, HIP, OpenCL
or PyTorch program, and explains peaks, leaks and out-of-memory errors. This
package has the command, the libraries, their headers and the Python package.")

# CPack's own list of libraries would warn of each back end, since plug-ins have no soname.
set(control ${PROJECT_BINARY_DIR}/debian)
set(provider "${PROJECT_VERSION_MAJOR} vramscope (>= ${PROJECT_VERSION})")
file(WRITE ${control}/shlibs "libvramscope ${provider}\nlibvramscope-analysis ${provider}\n")
file(WRITE ${control}/triggers "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_${main}_PACKAGE_CONTROL_EXTRA ${control}/shlibs ${control}/triggers)

set(CPACK_DEBIAN_MPI_PACKAGE_NAME vramscope-mpi)
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "vramscope (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/lib)
set(CPACK_DEBIAN_MPI_DESCRIPTION "\
This package has vramscope-mpi, which analyses each node's traces where they lie.")

include(CPack)
