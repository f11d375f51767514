pkg_check_modules(ompi IMPORTED_TARGET GLOBAL ompi-c)
if(NOT ompi_FOUND)
  leave_out(mpi "it needs libopenmpi-dev")
  return()
endif()

target_compile_definitions(PkgConfig::ompi INTERFACE OMPI_SKIP_MPICXX)
add_module(mpi SOURCES module.cpp steering.cpp LIBRARIES PkgConfig::ompi)
