find_program(NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(NVCC)
  file(REAL_PATH ${NVCC}/../.. toolkit)
  set(CUDA_TOOLKIT ${toolkit} PARENT_SCOPE)
  find_path(CUDA_INCLUDE_DIR cuda.h HINTS ${toolkit}/include)
  find_library(CUDA_DRIVER_LIBRARY cuda HINTS ${toolkit} PATH_SUFFIXES lib64/stubs lib/stubs stubs)
endif()
if(NOT NVCC OR NOT CUDA_INCLUDE_DIR OR NOT CUDA_DRIVER_LIBRARY)
  leave_out(cuda "it needs the CUDA toolkit, with nvcc on the PATH or under CUDA_HOME")
  return()
endif()

add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${CUDA_INCLUDE_DIR})

# By flags, since CMake would put the folder of a named file in the RPATH, and the stub would be loaded.
cmake_path(GET CUDA_DRIVER_LIBRARY PARENT_PATH stubs)
add_library(cuda_driver INTERFACE)
target_link_libraries(cuda_driver INTERFACE cuda_headers -L${stubs} -lcuda)

set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin)
add_custom_command(OUTPUT ${fatbin} DEPENDS kernels.cu DEPFILE ${fatbin}.d VERBATIM
  COMMAND ${NVCC} -fatbin -std=c++20 -arch=all-major --expt-relaxed-constexpr -Wno-deprecated-gpu-targets
    -Werror cross-execution-space-call -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_SOURCE_DIR}/modules
    -MD -MF ${fatbin}.d -o ${fatbin} ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu)
set_source_files_properties(image.cpp PROPERTIES
  OBJECT_DEPENDS ${fatbin} COMPILE_DEFINITIONS WIREGAP_FATBIN="${fatbin}" SKIP_UNITY_BUILD_INCLUSION ON)

add_module(cuda SOURCES context.cpp image.cpp memory.cpp module.cpp nvml.cpp pinning.cpp stream.cpp
  LIBRARIES cuda_driver)
