# Builds a small project of layers in DIR, with GENERATOR, and then gives it wrong includes.
cmake_minimum_required(VERSION 3.25)

file(REMOVE_RECURSE ${DIR})
file(WRITE ${DIR}/CMakeLists.txt "
cmake_minimum_required(VERSION 3.25)
project(layered CXX)
include(\"${CMAKE_CURRENT_LIST_DIR}/../layers.cmake\")
add_library(wary_warnings INTERFACE)
wary_layer(low core/low)
wary_layer(middle core/middle USES low)
wary_layer(beside core/beside USES low)
wary_layer(high core/high USES middle)
")
foreach(layer low middle beside high)
  file(WRITE ${DIR}/core/${layer}/part.h "")
  file(WRITE ${DIR}/core/${layer}/part.cc "#include \"core/${layer}/part.h\"\n")
endforeach()
execute_process(COMMAND ${CMAKE_COMMAND} -G ${GENERATOR} -S ${DIR} -B ${DIR}/build
  -DCMAKE_CXX_COMPILER=${COMPILER} OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)

# Adds `file`, which includes `header`, and expects the build to be ALLOWED or REFUSED by name.
function(expect verdict file header)
  file(WRITE ${DIR}/${file} "#include \"${header}\"\n")
  execute_process(COMMAND ${CMAKE_COMMAND} --build ${DIR}/build
    RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
  file(REMOVE ${DIR}/${file})
  string(REGEX REPLACE "[ \n]+" " " words "${output}")
  set(outcome ALLOWED)
  if(failed AND words MATCHES "${file} includes ${header}, but may use only")
    set(outcome REFUSED)
  elseif(failed)
    set(outcome BROKEN)
  endif()
  if(NOT outcome STREQUAL verdict)
    message(SEND_ERROR "${file} with ${header} is ${outcome}, and should be ${verdict}:\n${output}")
  endif()
endfunction()

expect(ALLOWED core/high/below.cc core/low/part.h)
expect(REFUSED core/low/above.cc core/high/part.h)
expect(REFUSED core/middle/across.h core/beside/part.h)
expect(ALLOWED core/middle/below.h core/low/part.h)
