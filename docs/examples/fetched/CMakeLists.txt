cmake_minimum_required(VERSION 3.25)
project(oven LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(wary GIT_REPOSITORY ${WARY_URL} GIT_TAG ${WARY_COMMIT})
FetchContent_MakeAvailable(wary)

add_executable(embedded ../embedded.cc)
target_link_libraries(embedded PRIVATE wary::core)
add_executable(remote ../remote.cc)
target_link_libraries(remote PRIVATE wary::client)
