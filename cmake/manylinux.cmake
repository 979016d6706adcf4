# The toolchain of `make wheel`: the compiler, the glibc 2.28 and the libraries of the conda-forge
# environment in VRS_WHEEL_TOOLS, and nothing of this machine's.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES VRS_WHEEL_TOOLS)
set(CMAKE_C_COMPILER ${VRS_WHEEL_TOOLS}/bin/x86_64-conda-linux-gnu-gcc)
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,-rpath-link,${VRS_WHEEL_TOOLS}/lib)
set(CMAKE_FIND_ROOT_PATH ${VRS_WHEEL_TOOLS})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(ENV{PKG_CONFIG_LIBDIR} ${VRS_WHEEL_TOOLS}/lib/pkgconfig:${VRS_WHEEL_TOOLS}/share/pkgconfig)
set(ENV{PKG_CONFIG_PATH} "")
set(CMAKE_DISABLE_FIND_PACKAGE_MPI ON)

# The system's libstdc++, once loaded, would stand in for a newer one that the program opens later.
set(VRS_DEMANGLER -l:libsupc++.a -Wl,--exclude-libs,libsupc++.a)
