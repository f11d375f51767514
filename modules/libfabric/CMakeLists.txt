pkg_check_modules(fabric IMPORTED_TARGET libfabric>=1.11)
if(NOT fabric_FOUND)
  leave_out(libfabric "it needs libfabric-dev 1.11 or later")
  return()
endif()

# Apart from the module, so that the tests can link it against their stand-in for EFA.
add_library(wiregap_libfabric STATIC channels.cpp flow.cpp link.cpp providers.cpp transfers.cpp)
group_by_folder(wiregap_libfabric)
target_include_directories(wiregap_libfabric PUBLIC ..)
target_include_directories(wiregap_libfabric SYSTEM PUBLIC ${fabric_INCLUDE_DIRS})
target_link_libraries(wiregap_libfabric PUBLIC wiregap_core)

add_module(libfabric SOURCES module.cpp LIBRARIES wiregap_libfabric PkgConfig::fabric)
