# Each unit/test_X.c is a cmocka program, and each fuzz/fuzz_X.c a libFuzzer target. The end-to-end tests are pytest's.
# None is in the default target, so building spent alone needs no cmocka.

function(spent_test_program name source)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE core ${ARGN})
  target_compile_definitions(${name} PRIVATE TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
endfunction()

add_custom_target(unit_tests)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_sources})
  get_filename_component(name ${source} NAME_WE)
  spent_test_program(${name} ${source} cmocka)
  add_dependencies(unit_tests ${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endforeach()
if(TARGET test_options)
  target_sources(test_options PRIVATE ${PROJECT_SOURCE_DIR}/src/cli/options.c)
endif()

# Programs that end-to-end tests and benchmarks run.
add_custom_target(test_tools)
file(GLOB tool_sources CONFIGURE_DEPENDS tools/*.c)
foreach(source ${tool_sources})
  get_filename_component(name ${source} NAME_WE)
  spent_test_program(${name} ${source})
  add_dependencies(test_tools ${name})
endforeach()

option(SPENT_SANITIZE "Build with ASan, UBSan and the fuzz targets; needs clang" OFF)
if(SPENT_SANITIZE)
  target_compile_options(core PUBLIC -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -O1)
  target_link_options(core PUBLIC -fsanitize=address,undefined)

  add_custom_target(fuzz_targets)
  file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/fuzz_*.c)
  foreach(source ${fuzz_sources})
    get_filename_component(name ${source} NAME_WE)
    spent_test_program(${name} ${source} -fsanitize=fuzzer)
    add_dependencies(fuzz_targets ${name})
  endforeach()
endif()
