# The stored format, the stores and their leases.
find_package(OpenSSL REQUIRED)
find_package(PostgreSQL REQUIRED GLOBAL)
find_package(SQLite3 REQUIRED GLOBAL)
find_package(ZLIB REQUIRED)

wary_layer(wary_storage . USES wary_ops PostgreSQL::PostgreSQL)
target_link_libraries(wary_storage PRIVATE OpenSSL::SSL SQLite::SQLite3 ZLIB::ZLIB)

# A snapshot's cache is of use only to a build that computes the same, so the tag covers all that
# decides that.
file(GLOB_RECURSE tagged CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/core/*)
list(APPEND tagged ${CMAKE_CURRENT_SOURCE_DIR}/snapshot.cc)
string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
string(JOIN " " tools ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} ${Eigen3_VERSION}
  ${WARY_EIGEN_ALIGNMENT} ${CMAKE_SYSTEM_PROCESSOR} ${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}})
set(tag ${PROJECT_BINARY_DIR}/generated/build_tag.cc)
add_custom_command(OUTPUT ${tag} DEPENDS ${tagged} build_tag.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${tag} -DTOOLS=${tools} "-DFILES=${tagged}"
          -P ${CMAKE_CURRENT_SOURCE_DIR}/build_tag.cmake)
target_sources(wary_storage PRIVATE ${tag})
set_source_files_properties(${tag} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
