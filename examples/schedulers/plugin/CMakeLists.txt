cmake_minimum_required(VERSION 3.25)
project(loads_first CXX)

find_package(bench_sched REQUIRED)
add_library(loads_first MODULE loads_first.cc)
target_link_libraries(loads_first PRIVATE bench_sched::plugin)
