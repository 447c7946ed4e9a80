# From version 22 only Protobuf's own package knows what to link. Debian 12 does not ship it.
find_package(Protobuf CONFIG QUIET GLOBAL)
set(mode CONFIG)
if(NOT Protobuf_FOUND)
  set(mode MODULE)
  find_package(Protobuf MODULE REQUIRED GLOBAL)
endif()
set(WARY_PROTOBUF_MODE ${mode} PARENT_SCOPE)
find_package(gRPC CONFIG REQUIRED GLOBAL)
find_path(GRPC_PROTO_DIR grpc/health/v1/health.proto PATH_SUFFIXES share/grpc-proto REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

# Adds to the target the C++ for each root/name.proto: messages (cpp) or stubs (grpc).
function(wary_generate target language root)
  set(suffix pb)
  if(language STREQUAL grpc)
    set(suffix grpc.pb)
  endif()
  list(TRANSFORM ARGN REPLACE ".+" "${root}/\\0.proto" OUTPUT_VARIABLE protos)
  list(TRANSFORM ARGN REPLACE ".+" "${generated}/\\0.${suffix}.cc" OUTPUT_VARIABLE sources)
  list(TRANSFORM ARGN REPLACE ".+" "${generated}/\\0.${suffix}.h" OUTPUT_VARIABLE headers)
  add_custom_command(OUTPUT ${sources} ${headers} DEPENDS ${protos} VERBATIM
    COMMAND protobuf::protoc -I ${root} --${language}_out=${generated}
            --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${protos})
  target_sources(${target} PRIVATE ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
endfunction()

add_library(wary_messages)
wary_generate(wary_messages cpp ${CMAKE_CURRENT_SOURCE_DIR}
  wary/v1/session wary/v1/controller_service wary/v1/routing wary/v1/record wary/v1/snapshot)
wary_generate(wary_messages cpp ${GRPC_PROTO_DIR} grpc/health/v1/health)
target_include_directories(wary_messages SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
target_link_libraries(wary_messages PUBLIC protobuf::libprotobuf)

add_library(wary_stubs)
wary_generate(wary_stubs grpc ${CMAKE_CURRENT_SOURCE_DIR}
  wary/v1/controller_service wary/v1/routing)
wary_generate(wary_stubs grpc ${GRPC_PROTO_DIR} grpc/health/v1/health)
target_link_libraries(wary_stubs PUBLIC wary_messages absl::synchronization gRPC::grpc++)

add_library(wary_proto convert.cc files.cc)
target_link_libraries(wary_proto PUBLIC wary_core wary_messages PRIVATE wary_warnings)
wary_offer(wary_proto proto core core/base)
