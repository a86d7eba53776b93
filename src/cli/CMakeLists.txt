add_executable(morphlint
  arguments.cpp
  check_commands.cpp
  conformance_command.cpp
  console.cpp
  documentation_commands.cpp
  edit_driver.cpp
  edit_text.cpp
  eval_command.cpp
  fix_command.cpp
  flower_command.cpp
  inspect_command.cpp
  lock_command.cpp
  main.cpp
  single_file.cpp
  slim_command.cpp
  synthesis_commands.cpp
)
target_sources(morphlint PRIVATE FILE_SET HEADERS FILES
  commands.hpp
  edit_driver.hpp
  edit_text.hpp
  single_file.hpp
)
morphlint_group_by_directory(morphlint)
target_link_libraries(morphlint PRIVATE morphlint_app morphlint_conformance morphlint_studio CLI11::CLI11)
target_precompile_headers(morphlint PRIVATE ${MORPHLINT_COMMON_HEADERS} <CLI/CLI.hpp> <nlohmann/json.hpp>)
# Argument parsing is slow to optimise and takes no time to run.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES -O2)
  target_compile_options(morphlint PRIVATE $<$<CONFIG:Release>:-O1>)
endif()

# A release is one self-contained file.
if(NOT MORPHLINT_SOURCES)
  morphlint_link_static_runtime(morphlint)
elseif(WIN32)
  set(resources ${PROJECT_SOURCE_DIR}/integrations/release/windows/morphlint)
  target_link_options(morphlint PRIVATE -s ${resources}.rc LINKER:--gc-sections)
  set_target_properties(morphlint PROPERTIES LINK_DEPENDS "${resources}.rc;${resources}.manifest")
elseif(APPLE)
  target_link_options(morphlint PRIVATE -s LINKER:-dead_strip)
elseif(LINUX)
  target_link_options(morphlint PRIVATE -s -static LINKER:--gc-sections)
  # A libstdc++ built for glibc before 2.34 refers to these weakly, so a static link would omit them.
  foreach(name IN ITEMS create join detach once key_create key_delete getspecific setspecific mutex_lock mutex_unlock
      cond_wait cond_signal cond_broadcast cond_destroy rwlock_rdlock rwlock_wrlock rwlock_unlock)
    target_link_options(morphlint PRIVATE LINKER:--undefined=pthread_${name})
  endforeach()
endif()
