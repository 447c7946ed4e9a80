cmake_minimum_required(VERSION 3.25)
project(oven LANGUAGES CXX)

find_package(wary 0.1 REQUIRED)

add_executable(embedded ../embedded.cc)
target_link_libraries(embedded PRIVATE wary::core)
add_executable(remote ../remote.cc)
target_link_libraries(remote PRIVATE wary::client)
