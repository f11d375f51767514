add_executable(loop_cost loop_cost.cpp)
target_link_libraries(loop_cost PRIVATE wiregap_core)

if(TARGET mpi)
  add_executable(mpi_loop mpi_loop.cpp)
  target_link_libraries(mpi_loop PRIVATE wiregap_core PkgConfig::ompi)
endif()
