add_executable(compare-bench compare_bench.cpp)
target_link_libraries(compare-bench PRIVATE opsieve_judge)
