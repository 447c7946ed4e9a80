# Layers: one target per folder, whose files may include only the folders of the targets it uses.
#
#   wary_layer(NAME FOLDER [OBJECT] [USES target...])
#
# makes the library NAME of FOLDER's own files. It links and may include what it USES, and what
# those use in turn. A target that is not a layer says which folders it offers with
#
#   wary_offer(NAME folder...)
#
# Run as a script, with ROOT, FOLDER and ALLOWED set, this file is the check itself.

if(CMAKE_SCRIPT_MODE_FILE)
  cmake_minimum_required(VERSION 3.25)
  file(GLOB files RELATIVE ${ROOT} ${ROOT}/${FOLDER}/*.h ${ROOT}/${FOLDER}/*.cc)
  set(directive "^[ \t]*#[ \t]*include[ \t]*[\"<]([^\">]+)")
  foreach(file ${files})
    file(STRINGS ${ROOT}/${file} lines REGEX ${directive} ENCODING UTF-8)
    foreach(line ${lines})
      string(REGEX REPLACE "${directive}.*" "\\1" header "${line}")
      # The compiler looks beside the file, and then from the root. Anything else is a library's.
      foreach(base ${ROOT}/${FOLDER} ${ROOT})
        cmake_path(ABSOLUTE_PATH header BASE_DIRECTORY ${base} NORMALIZE OUTPUT_VARIABLE path)
        cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${ROOT} OUTPUT_VARIABLE found)
        cmake_path(GET found PARENT_PATH folder)
        if(EXISTS ${path} AND NOT IS_DIRECTORY ${path} AND NOT folder IN_LIST ALLOWED)
          list(JOIN ALLOWED ", " allowed)
          message(SEND_ERROR "${file} includes ${header}, but may use only ${allowed}")
        endif()
      endforeach()
    endforeach()
  endforeach()
  return()
endif()

function(wary_offer name)
  set_target_properties(${name} PROPERTIES WARY_FOLDERS "${ARGN}")
endfunction()

function(wary_layer name folder)
  cmake_parse_arguments(PARSE_ARGV 2 layer OBJECT "" USES)
  cmake_path(ABSOLUTE_PATH folder NORMALIZE)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*.h ${folder}/*.cc)
  file(RELATIVE_PATH own ${PROJECT_SOURCE_DIR} ${folder})
  string(REGEX REPLACE "/$" "" own ${own})
  set(allowed ${own})
  foreach(used ${layer_USES})
    get_target_property(folders ${used} WARY_FOLDERS)
    if(folders)
      list(APPEND allowed ${folders})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES allowed)

  set(checked ${CMAKE_CURRENT_BINARY_DIR}/${name}.checked)
  add_custom_command(OUTPUT ${checked} DEPENDS ${files} VERBATIM
    COMMENT "Checking the includes of ${own}"
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DFOLDER=${own} "-DALLOWED=${allowed}"
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMAND ${CMAKE_COMMAND} -E touch ${checked})
  if(layer_OBJECT)
    add_library(${name} OBJECT ${files} ${checked})
  else()
    add_library(${name} STATIC ${files} ${checked})
  endif()
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${layer_USES} PRIVATE wary_warnings)
  wary_offer(${name} ${allowed})
endfunction()
