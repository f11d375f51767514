pkg_check_modules(rdma_cm IMPORTED_TARGET librdmacm>=1.2 libibverbs)
if(NOT rdma_cm_FOUND)
  leave_out(rdmacm "it needs librdmacm-dev; without it, there is no -R")
  return()
endif()

add_module(rdmacm SOURCES module.cpp LIBRARIES PkgConfig::rdma_cm)
