# The program finds its modules from its own place, so these folders are fixed and the prefix can be moved.
install(TARGETS wiregap DESTINATION bin)
install(FILES docs/wiregap.1 DESTINATION share/man/man1)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/wiregap)
install(FILES LICENSE DESTINATION share/doc/wiregap RENAME copyright)
install(DIRECTORY docs DESTINATION share/doc/wiregap PATTERN wiregap.1 EXCLUDE)

set(CPACK_GENERATOR TGZ)
if(EXISTS /etc/debian_version)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The wiregap project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "It sets a measured rate beside what the hardware allows, and shows by experiment
whether setup, usage or algorithm lost the rest.")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
  "libibverbs1, ibverbs-providers, librdmacm1, libfabric1, libucx0, libgloo0, openmpi-bin, libpmix2, libcuda1, libnccl2, nvidia-gds")
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/depends.cmake)
set(CPACK_WIREGAP_PROGRAM ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/wiregap)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
