pkg_check_modules(pmix_client IMPORTED_TARGET pmix)
if(NOT pmix_client_FOUND)
  message(STATUS "Leaving out the pmix module, so mpirun on several hosts will need --rendezvous: it needs libpmix-dev")
  return()
endif()

add_module(pmix SOURCES module.cpp LIBRARIES PkgConfig::pmix_client)
