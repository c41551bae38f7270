# spent_embed(NAME FILE) links FILE's bytes into spent. C reaches them through EMBEDDED(NAME), in base/embedded.h.
function(spent_embed name file)
  set(source ${PROJECT_BINARY_DIR}/generated/embedded_${name}.c)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
__asm__(".pushsection .rodata.@name@, \"a\"\n.balign 16\n.globl @name@_start, @name@_end\n"
        "@name@_start: .incbin \"@file@\"\n@name@_end: .byte 0\n.popsection");
]])
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${file})
  target_sources(core PRIVATE ${source})
endfunction()
