# Each src/**/NAME.bpf.c becomes generated/NAME.skel.h, a libbpf skeleton whose type is `struct NAME_bpf`.
find_program(CLANG clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  set(bpf_arch arm64)
else()
  set(bpf_arch x86)
endif()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
file(GLOB_RECURSE bpf_sources CONFIGURE_DEPENDS src/*.bpf.c)
foreach(source ${bpf_sources})
  get_filename_component(name ${source} NAME_WE)
  set(stem ${PROJECT_BINARY_DIR}/generated/${name})
  add_custom_command(
    OUTPUT ${stem}.skel.h
    COMMAND ${CLANG} -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Werror -Wno-unused-parameter
            -D__TARGET_ARCH_${bpf_arch} -I${PROJECT_SOURCE_DIR}/src -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=.
            -MD -MF ${stem}.d -MT ${stem}.skel.h -c ${source} -o ${stem}.debug.o
    COMMAND ${BPFTOOL} gen object ${stem}.bpf.o ${stem}.debug.o
    COMMAND ${BPFTOOL} gen skeleton ${stem}.bpf.o name ${name}_bpf > ${stem}.skel.h
    DEPENDS ${source}
    DEPFILE ${stem}.d
    VERBATIM)
  target_sources(core PRIVATE ${stem}.skel.h)
endforeach()
