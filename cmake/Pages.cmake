# Bundles the pages of web/, and embeds them in the program.

set(minimum_node_version 26)
function(morphlint_validate_node result program)
  execute_process(COMMAND ${program} -p process.versions.node OUTPUT_VARIABLE version OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT version VERSION_GREATER_EQUAL minimum_node_version)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(NODE_PROGRAM node VALIDATOR morphlint_validate_node NO_CMAKE_FIND_ROOT_PATH)
if(NOT NODE_PROGRAM)
  message(FATAL_ERROR "morphlint requires Node.js ${minimum_node_version} or later, to bundle the pages of `report` "
    "and `flower`. To build only the library, set MORPHLINT_PROGRAM=OFF.")
endif()

# The only build step that may use the network. It does nothing once the packages are installed.
add_custom_target(morphlint_web_packages VERBATIM
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/setup --npm ${PROJECT_SOURCE_DIR}/web --omit=dev)

# Defines `extern const std::string_view <name>` in `target`, with the contents of `file`.
function(morphlint_embed_file target name file)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embedded_file.cpp.in ${source} @ONLY)
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${file} SKIP_PRECOMPILE_HEADERS ON
    SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-Wno-c23-extensions>)
endfunction()

# The same, with the output of web/<page>/bundle.js.
function(morphlint_embed_page target name page)
  set(html ${CMAKE_CURRENT_BINARY_DIR}/${page}.html)
  set(script ${PROJECT_SOURCE_DIR}/web/${page}/bundle.js)
  add_custom_command(OUTPUT ${html} COMMAND ${NODE_PROGRAM} ${script} ${html} DEPFILE ${html}.d VERBATIM
    DEPENDS ${script} ${PROJECT_SOURCE_DIR}/web/bundler.js ${PROJECT_SOURCE_DIR}/web/package-lock.json)
  add_dependencies(${target} morphlint_web_packages)
  morphlint_embed_file(${target} ${name} ${html})
endfunction()
