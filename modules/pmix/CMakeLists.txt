pkg_check_modules(pmix_client IMPORTED_TARGET pmix)
if(NOT pmix_client_FOUND)
  leave_out(pmix "it needs libpmix-dev; without it, mpirun on several hosts needs --rendezvous")
  return()
endif()

add_module(pmix SOURCES module.cpp LIBRARIES PkgConfig::pmix_client)
