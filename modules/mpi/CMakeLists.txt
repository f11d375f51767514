pkg_check_modules(ompi IMPORTED_TARGET ompi-c)
if(NOT ompi_FOUND)
  message(STATUS "Leaving out the mpi module: it needs libopenmpi-dev")
  return()
endif()

add_module(mpi SOURCES module.cpp steering.cpp LIBRARIES PkgConfig::ompi)
target_compile_definitions(mpi PRIVATE OMPI_SKIP_MPICXX)
