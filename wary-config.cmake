# find_package(wary) gives wary::core and wary::client. With COMPONENTS core it needs no gRPC.

include(CMakeFindDependencyMacro)

if(NOT wary_FIND_COMPONENTS)
  set(wary_FIND_COMPONENTS core client)
endif()
foreach(_wary_part IN LISTS wary_FIND_COMPONENTS)
  if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/wary-${_wary_part}.cmake)
    set(wary_${_wary_part}_FOUND TRUE)
  elseif(NOT DEFINED wary_FIND_REQUIRED_${_wary_part} OR wary_FIND_REQUIRED_${_wary_part})
    set(wary_FOUND FALSE)
    set(wary_NOT_FOUND_MESSAGE "This installation has no component \"${_wary_part}\".")
    return()
  endif()
endforeach()

find_dependency(absl CONFIG)
find_dependency(Eigen3 3.4 CONFIG)
include(${CMAKE_CURRENT_LIST_DIR}/wary-core.cmake)

if(wary_client_FOUND)
  find_dependency(Protobuf)
  find_dependency(gRPC CONFIG)
  include(${CMAKE_CURRENT_LIST_DIR}/wary-client.cmake)
endif()
