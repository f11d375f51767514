find_path(NIXL_INCLUDE_DIR nixl.h HINTS /opt/nvidia/nvda_nixl/include)
find_library(NIXL_LIBRARY nixl HINTS /opt/nvidia/nvda_nixl PATH_SUFFIXES lib/${CMAKE_LIBRARY_ARCHITECTURE} lib64 lib)
if(NOT NIXL_INCLUDE_DIR OR NOT NIXL_LIBRARY OR NOT TARGET wiregap_ucx_path)
  leave_out(nixl "it needs the ucx module, and NIXL's prefix and that of its UCX in CMAKE_PREFIX_PATH")
  return()
endif()
cmake_path(GET NIXL_LIBRARY PARENT_PATH folder)
find_library(NIXL_DESCRIPTORS_LIBRARY nixl_build HINTS ${folder} REQUIRED)

add_module(nixl SOURCES agent.cpp channels.cpp disk.cpp flow.cpp module.cpp transfers.cpp
  LIBRARIES wiregap_ucx_path ${NIXL_LIBRARY} ${NIXL_DESCRIPTORS_LIBRARY})
target_include_directories(nixl SYSTEM PRIVATE ${NIXL_INCLUDE_DIR})
