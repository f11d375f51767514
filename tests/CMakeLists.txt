find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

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
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)
