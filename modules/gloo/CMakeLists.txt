find_path(GLOO_INCLUDE_DIR gloo/transport/ibverbs/device.h)
find_library(GLOO_LIBRARY gloo)
if(NOT GLOO_INCLUDE_DIR OR NOT GLOO_LIBRARY OR NOT TARGET verbs)
  leave_out(gloo "it needs libgloo-dev and libibverbs-dev")
  return()
endif()

add_module(gloo SOURCES collectives.cpp flow.cpp mesh.cpp module.cpp LIBRARIES ${GLOO_LIBRARY})
target_include_directories(gloo SYSTEM PRIVATE ${GLOO_INCLUDE_DIR})
