# The agents behind --calls and --itt.
set(calls_folder ${PROJECT_SOURCE_DIR}/src/agent/calls)
set(channel_source ${PROJECT_SOURCE_DIR}/src/agent/channel.c)
spent_agent(calls ${channel_source}
  ${calls_folder}/calibrate.c ${calls_folder}/count.c ${calls_folder}/modules.c ${calls_folder}/start.c ${calls_folder}/timing.c
  ${calls_folder}/probes_x86_64.S ${calls_folder}/probes_arm64.S)
# Probes run between a function and its caller, and save only the general registers.
target_compile_options(agent_calls PRIVATE
  $<$<COMPILE_LANGUAGE:C>:-mgeneral-regs-only -fno-stack-protector -fno-builtin-memset -fno-builtin-memcpy>)
# It starts before any other library's constructor can make a call or a thread.
target_link_options(agent_calls PRIVATE LINKER:-z,initfirst,-z,noexecstack)

set(itt_folder ${PROJECT_SOURCE_DIR}/src/agent/itt)
spent_agent(itt ${channel_source} ${itt_folder}/api.c ${itt_folder}/events.c ${itt_folder}/jit.c
  ${itt_folder}/locks.c)
target_link_libraries(agent_itt PRIVATE ${CMAKE_DL_LIBS})
