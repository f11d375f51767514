find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)
add_subdirectory(gpu)

file(GLOB sources CONFIGURE_DEPENDS verbs/strict_nic/*.cpp)
add_library(strict_nic OBJECT ${sources})
set_target_properties(strict_nic PROPERTIES UNITY_BUILD ON)

file(GLOB sources CONFIGURE_DEPENDS */*_test.cpp)
add_executable(unit_tests ${sources})
# GoogleTest's headers take longer to compile than the tests take to run.
target_compile_options(unit_tests PRIVATE -O0)
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 8)
target_include_directories(unit_tests PRIVATE .)
target_link_libraries(unit_tests PRIVATE wiregap_verbs strict_nic GTest::gmock_main rapidcheck)
if(TARGET fake_cuda)
  add_dependencies(unit_tests cuda fake_cuda)
endif()
set(modules "")
foreach(module ucx nixl)
  if(TARGET ${module})
    add_dependencies(unit_tests ${module})
    string(APPEND modules "\"${module}\",")
  endif()
endforeach()
target_compile_definitions(unit_tests PRIVATE "WIREGAP_LIBRARY_MODULES=${modules}"
  WIREGAP_FAKE_CUDA="${CMAKE_BINARY_DIR}/fakes/libcuda.so.1" WIREGAP_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/readers/samples")
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)

file(GLOB sources CONFIGURE_DEPENDS sim/*.cpp)
add_executable(wiregap-sim ${sources})
set_source_files_properties(sim/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
set_target_properties(wiregap-sim PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(wiregap-sim PRIVATE -O1)
target_include_directories(wiregap-sim PRIVATE .)
target_link_libraries(wiregap-sim PRIVATE wiregap_core CLI11::CLI11)

# ThreadSanitizer cannot share a program with the other sanitizers, and the load test's tracker needs little else.
set(core ${PROJECT_SOURCE_DIR}/src)
add_executable(thread_tests workload/tracker_test.cpp ${core}/workload/p2p/tracker.cpp ${core}/backend/places.cpp
  ${core}/backend/waiter.cpp ${core}/probe/scheduling.cpp
  ${core}/model/plan.cpp ${core}/model/collectives.cpp ${core}/base/distribution.cpp ${core}/base/units.cpp)
set_target_properties(thread_tests PROPERTIES UNITY_BUILD ON EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(thread_tests PRIVATE . ${core})
target_compile_options(thread_tests PRIVATE -fno-sanitize=all -fsanitize=thread -O1)
target_link_options(thread_tests PRIVATE -fno-sanitize=all -fsanitize=thread)
target_link_libraries(thread_tests PRIVATE fmt::fmt GTest::gmock_main rapidcheck)

foreach(fuzzer explain_fuzzer control_fuzzer)
  add_executable(${fuzzer} EXCLUDE_FROM_ALL fuzz/${fuzzer}.cpp)
  target_include_directories(${fuzzer} PRIVATE .)
  target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${fuzzer} PRIVATE wiregap_core)
endforeach()

add_library(strike MODULE lab/strike.cpp)
set_target_properties(strike PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_include_directories(strike PRIVATE ${core} ${sodium_INCLUDE_DIRS})

if(TARGET mpi)
  add_library(broken_mpi MODULE cli/broken_mpi.cpp)
  set_target_properties(broken_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  target_include_directories(broken_mpi PRIVATE ${core})
  target_link_libraries(broken_mpi PRIVATE PkgConfig::ompi)
endif()

