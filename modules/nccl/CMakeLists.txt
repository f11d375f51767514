find_path(NCCL_INCLUDE_DIR nccl.h HINTS ENV NCCL_HOME ${CUDA_TOOLKIT} PATH_SUFFIXES include)
find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS ENV NCCL_HOME ${CUDA_TOOLKIT} PATH_SUFFIXES lib lib64)
if(NOT NCCL_INCLUDE_DIR OR NOT NCCL_LIBRARY OR NOT TARGET cuda)
  leave_out(nccl "it needs the cuda module, and libnccl-dev or NCCL's prefix in CMAKE_PREFIX_PATH")
  return()
endif()

add_module(nccl SOURCES communicator.cpp log.cpp module.cpp steering.cpp LIBRARIES cuda_headers ${NCCL_LIBRARY})
target_include_directories(nccl SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
