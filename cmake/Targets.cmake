# Functions that the directories of src/ share.

set(MORPHLINT_COMMON_HEADERS
  <algorithm> <array> <cmath> <expected> <filesystem> <functional> <map> <memory> <mutex> <numeric> <optional> <ranges>
  <set> <span> <string> <unordered_map> <variant> <vector> <fmt/format.h> <glm/glm.hpp> <glm/gtc/quaternion.hpp>)

# With CMAKE_UNITY_BUILD, each directory compiles as one translation unit.
function(morphlint_group_by_directory target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source PARENT_PATH directory)
    cmake_path(RELATIVE_PATH directory BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${directory} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# morphlint_add_layer(target [PRECOMPILED_FROM other] SOURCES … HEADERS …) adds a static library whose headers are
# included by their path below src/.
function(morphlint_add_layer target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PRECOMPILED_FROM" "SOURCES;HEADERS")
  add_library(${target} STATIC ${arg_SOURCES})
  target_sources(${target} PUBLIC FILE_SET HEADERS BASE_DIRS ${PROJECT_SOURCE_DIR}/src FILES ${arg_HEADERS})
  morphlint_group_by_directory(${target})
  if(arg_PRECOMPILED_FROM AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM ${arg_PRECOMPILED_FROM})
  endif()
endfunction()

# Lets an installed binary run where the compiler's libstdc++ is absent. libgcc_s stays shared: the system's libraries
# throw exceptions that we catch, which needs one unwinder.
function(morphlint_link_static_runtime target)
  if(LINUX AND NOT MORPHLINT_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--exclude-libs=ALL,--as-needed)
  endif()
endfunction()
