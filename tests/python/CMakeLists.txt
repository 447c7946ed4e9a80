set(WARY_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python with grpcio, NumPy, pip and pytest")

# The tests import the package as pip installs it.
set(site ${CMAKE_CURRENT_BINARY_DIR}/site)
add_test(NAME Python.Installs
  COMMAND ${WARY_PYTHON} -m pip install --no-index --no-build-isolation --no-deps --upgrade
          --target ${site} ${PROJECT_SOURCE_DIR}/client/python)
set_tests_properties(Python.Installs PROPERTIES FIXTURES_SETUP python)

# Runs a file's tests whose names fit `selection`. Further arguments go to add_test().
function(wary_add_python_test name subject selection)
  add_test(NAME ${name} ${ARGN}
    COMMAND ${WARY_PYTHON} -m pytest -p no:cacheprovider -k ${selection}
            ${CMAKE_CURRENT_SOURCE_DIR}/${subject}_test.py)
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED python TIMEOUT 600
    ENVIRONMENT "PYTHONPATH=${site};WARY_BIN_DIR=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
endfunction()

# gym_test.py is left to ./run gym.
foreach(subject alerts client control_loop docs lookahead outputs proxy report routing scenario
                take_away)
  wary_add_python_test(Python.${subject} ${subject} "not test_endure")
endforeach()
# With Debian's paho 1.6. The rest of the bridge's tests are left to ./run bridge.
wary_add_python_test(Python.bridge.mqtt bridge/mqtt "not stall")
wary_add_python_test(Python.bridge.commissioning bridge/commissioning "mqtt and not test_endure")
wary_add_python_test(Endurance.Proxy proxy test_endure CONFIGURATIONS endure)
