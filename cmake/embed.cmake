# embed(TARGET SYMBOL FILE) compiles FILE into TARGET as `const char SYMBOL[]`, terminated.
function(embed target symbol file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${PROJECT_SOURCE_DIR}/${file} hex HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}")
  set(source ${PROJECT_BINARY_DIR}/embedded/${symbol}.c)
  file(CONFIGURE OUTPUT ${source} CONTENT "const char ${symbol}[] = {${bytes} 0};\n" @ONLY)
  target_sources(${target} PRIVATE ${source})
endfunction()
