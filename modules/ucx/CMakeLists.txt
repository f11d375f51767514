pkg_check_modules(ucp IMPORTED_TARGET GLOBAL ucx>=1.13)
if(NOT ucp_FOUND)
  leave_out(ucx "it needs libucx-dev 1.13 or later")
  return()
endif()

# NIXL runs on UCX, so its module steers and reads UCX in the same way.
add_library(wiregap_ucx_path STATIC path.cpp)
target_include_directories(wiregap_ucx_path PUBLIC ..)
target_link_libraries(wiregap_ucx_path PUBLIC wiregap_core PkgConfig::ucp)

add_module(ucx SOURCES channels.cpp flow.cpp module.cpp transfers.cpp worker.cpp LIBRARIES wiregap_ucx_path)
