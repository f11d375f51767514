add_executable(loop_cost loop_cost.cpp)
target_link_libraries(loop_cost PRIVATE wiregap_core)
