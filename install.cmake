# What cmake --install and CPack ship. The component "programs" is the Debian package wary, and
# "libraries" is libwary-dev.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(headers ${CMAKE_INSTALL_INCLUDEDIR}/wary)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/wary)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME libraries)

# Installs the targets wary_NAME as wary::NAME, for find_package(wary COMPONENTS part).
function(wary_install_libraries part)
  foreach(name ${ARGN})
    set_target_properties(wary_${name} PROPERTIES EXPORT_NAME ${name})
    install(TARGETS wary_${name} EXPORT wary-${part} INCLUDES DESTINATION ${headers})
  endforeach()
  install(EXPORT wary-${part} NAMESPACE wary:: DESTINATION ${package})
endfunction()

wary_install_libraries(core core eigen warnings)
file(GLOB core_headers CONFIGURE_DEPENDS core/*.h)
install(FILES ${core_headers} DESTINATION ${headers}/core)
write_basic_package_version_file(wary-config-version.cmake COMPATIBILITY SameMinorVersion)
configure_file(wary-config.cmake.in wary-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/wary-config.cmake ${PROJECT_BINARY_DIR}/wary-config-version.cmake
  DESTINATION ${package})

if(WARY_CLIENT)
  wary_install_libraries(client client messages proto stubs)
  install(FILES client/client.h client/control_loop.h DESTINATION ${headers}/client)
  install(FILES proto/convert.h DESTINATION ${headers}/proto)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/generated/wary DESTINATION ${headers}
    FILES_MATCHING PATTERN *.h)
endif()

if(WARY_PROGRAMS)
  install(TARGETS wary wary-server COMPONENT programs)
  install(DIRECTORY proto/wary DESTINATION ${CMAKE_INSTALL_DATADIR}/wary/proto COMPONENT programs)
  install(FILES docker/alerts.yaml docker/haproxy.cfg DESTINATION ${CMAKE_INSTALL_DATADIR}/wary
    COMPONENT programs)
  install(DIRECTORY docs TYPE DOC COMPONENT programs PATTERN __pycache__ EXCLUDE)
  install(FILES CHANGELOG.md TYPE DOC COMPONENT programs)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Wary project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Learns to control an unknown, noisy plant while it runs")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_NAME wary)
set(CPACK_DEBIAN_PROGRAMS_DESCRIPTION "The gRPC service wary-server, and its command, wary.")
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_LIBRARIES_PACKAGE_NAME libwary-dev)
set(CPACK_DEBIAN_LIBRARIES_DESCRIPTION "The controller and the client as C++ libraries.")
set(CPACK_DEBIAN_LIBRARIES_PACKAGE_SECTION libdevel)
# Debian's CMake files for gRPC fail without its compiler plugins.
set(CPACK_DEBIAN_LIBRARIES_PACKAGE_DEPENDS
  "libabsl-dev, libeigen3-dev (>= 3.4), libgrpc++-dev, libprotobuf-dev, protobuf-compiler-grpc")
include(CPack)
