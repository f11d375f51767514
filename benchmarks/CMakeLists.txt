add_executable(loop_cost loop_cost.cpp)
target_link_libraries(loop_cost PRIVATE wiregap_core)

if(TARGET mpi)
  add_executable(mpi_loop mpi_loop.cpp)
  target_link_libraries(mpi_loop PRIVATE wiregap_core PkgConfig::ompi)
endif()

if(TARGET cuda)
  find_library(CUDA_RUNTIME_LIBRARY cudart_static HINTS ${CUDA_TOOLKIT} PATH_SUFFIXES lib64 lib REQUIRED)
  add_executable(copy_loop copy_loop.cpp)
  target_link_libraries(copy_loop PRIVATE cuda_headers ${CUDA_RUNTIME_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
endif()

foreach(name large_scan large_job)
  add_executable(${name} ${name}.cpp)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE wiregap_core)
endforeach()
