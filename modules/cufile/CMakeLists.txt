# conda-forge keeps it under the second suffix.
set(target targets/${CMAKE_SYSTEM_PROCESSOR}-linux)
find_path(CUFILE_INCLUDE_DIR cufile.h HINTS ${CUDA_TOOLKIT} ${CMAKE_PREFIX_PATH} PATH_SUFFIXES include ${target}/include)
find_library(CUFILE_LIBRARY cufile HINTS ${CUFILE_INCLUDE_DIR}/.. PATH_SUFFIXES lib lib64 NO_CMAKE_PATH)
if(NOT CUFILE_INCLUDE_DIR OR NOT CUFILE_LIBRARY OR NOT TARGET cuda)
  leave_out(cufile "it needs the cuda module, and libcufile-dev or cuFile's prefix in CMAKE_PREFIX_PATH")
  return()
endif()

# The header has no version, so the library's name gives it, in the form of cuFileGetVersion.
file(REAL_PATH ${CUFILE_LIBRARY} library)
set(version 0)
if(library MATCHES "\\.so\\.([0-9]+)\\.([0-9]+)")
  math(EXPR version "1000 * ${CMAKE_MATCH_1} + 10 * ${CMAKE_MATCH_2}")
endif()

add_library(cufile_headers INTERFACE)
target_include_directories(cufile_headers SYSTEM INTERFACE ${CUFILE_INCLUDE_DIR})
target_compile_definitions(cufile_headers INTERFACE WIREGAP_CUFILE_VERSION=${version})
target_link_libraries(cufile_headers INTERFACE cuda_headers)

add_module(cufile SOURCES evidence.cpp module.cpp registration.cpp LIBRARIES cufile_headers ${CUFILE_LIBRARY})
