# spent_agent(NAME SOURCES...) builds the target agent_NAME, a library that runs inside the profiled program, from
# SOURCES and the plumbing in src/agent. It is embedded in spent as EMBEDDED(agent_NAME), so there is nothing to install.
function(spent_agent name)
  set(target agent_${name})
  add_library(${target} MODULE ${PROJECT_SOURCE_DIR}/src/agent/agent.c ${ARGN})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME spent-${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/agents C_VISIBILITY_PRESET hidden)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  # Whatever spent is built with, an agent is fast and needs only libc. Lazy binding and lazy TLS would take the
  # loader's lock and allocate.
  target_compile_options(${target} PRIVATE -O2 -fno-sanitize=all -fno-plt -ftls-model=initial-exec
    -ffile-prefix-map=${PROJECT_SOURCE_DIR}=spent)
  target_link_options(${target} PRIVATE -fno-sanitize=all LINKER:-z,now,-z,nodelete,--as-needed)
  add_dependencies(core ${target})
  spent_embed(${target} ${PROJECT_BINARY_DIR}/agents/libspent-${name}.so)
endfunction()

file(GLOB locks_sources CONFIGURE_DEPENDS src/agent/locks/*.c)
spent_agent(locks ${locks_sources})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_link_options(agent_locks PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/agent/locks/x86_64.map)
endif()
