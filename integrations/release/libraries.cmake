# What cmake/Dependencies.cmake finds on the system, built instead from the sources in MORPHLINT_SOURCES.
# Each library's own build would also make tools, encoders and shared objects, so only the files in use are named.
enable_language(C)
set(generated ${PROJECT_BINARY_DIR}/libraries)
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
string(REPLACE "-O3" "-O2" CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")
add_compile_options(-ffunction-sections -fdata-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.
  -ffile-prefix-map=${MORPHLINT_SOURCES}=.)
add_compile_options($<$<PLATFORM_ID:Emscripten>:-pthread>)
add_library(Threads::Threads INTERFACE IMPORTED)  # every target's C library has them

# Paths lead from MORPHLINT_SOURCES. SOURCES may hold wildcards. A UNIT is the text of one more source file.
function(release_library name)
  cmake_parse_arguments(PARSE_ARGV 1 given "UNITY" "AS;UNIT" "INCLUDE;SOURCES;WITHOUT;DEFINE;OPTIONS")
  list(TRANSFORM given_INCLUDE PREPEND ${MORPHLINT_SOURCES}/)
  set(sources)
  if(given_SOURCES)
    list(TRANSFORM given_SOURCES PREPEND ${MORPHLINT_SOURCES}/)
    file(GLOB_RECURSE sources ${given_SOURCES})
  endif()
  foreach(pattern IN LISTS given_WITHOUT)
    list(FILTER sources EXCLUDE REGEX "(${pattern})[^/]*$")
  endforeach()
  if(given_UNIT)
    file(CONFIGURE OUTPUT ${generated}/${name}.cpp CONTENT "${given_UNIT}")
    list(APPEND sources ${generated}/${name}.cpp)
  endif()
  set(scope INTERFACE)
  if(sources)
    set(scope PUBLIC)
    add_library(${name} STATIC ${sources})
    target_compile_options(${name} PRIVATE -w ${given_OPTIONS})
    set_target_properties(${name} PROPERTIES UNITY_BUILD ${given_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  else()
    add_library(${name} INTERFACE)
  endif()
  target_include_directories(${name} SYSTEM ${scope} ${given_INCLUDE})
  target_compile_definitions(${name} ${scope} ${given_DEFINE})
  if(given_AS MATCHES ::)
    add_library(${given_AS} ALIAS ${name})
  elseif(given_AS)
    set(${given_AS} ${name} PARENT_SCOPE)
  endif()
endfunction()

release_library(cli11 AS CLI11::CLI11 INCLUDE cli11/include)
release_library(eigen AS Eigen3::Eigen INCLUDE eigen/include/eigen3)
release_library(glm AS glm::glm INCLUDE glm)
release_library(json AS nlohmann_json::nlohmann_json INCLUDE json/include)
release_library(nanoflann AS nanoflann::nanoflann INCLUDE nanoflann/include)
release_library(tinygltf AS TinyGLTF::TinyGLTF INCLUDE tinygltf)
release_library(fmt AS fmt::fmt INCLUDE fmt/include SOURCES fmt/src/format.cc)
release_library(modp AS BASE64_LIBRARY INCLUDE stringencoders/src SOURCES stringencoders/src/modp_b64.c)
release_library(zlib AS ZLIB::ZLIB INCLUDE zlib DEFINE NO_GZIP
  SOURCES zlib/adler32.c zlib/compress.c zlib/crc32.c zlib/deflate.c zlib/inffast.c zlib/inflate.c zlib/inftrees.c
    zlib/trees.c zlib/uncompr.c zlib/zutil.c)
# This version defines fdopen away on macOS, which breaks the system's own header.
target_compile_definitions(zlib PRIVATE fdopen=fdopen)
release_library(utf8proc AS UTF8PROC_LIBRARY INCLUDE utf8proc SOURCES utf8proc/utf8proc.c DEFINE UTF8PROC_STATIC)
release_library(pugixml AS pugixml::pugixml INCLUDE pugixml/src SOURCES pugixml/src/pugixml.cpp
  DEFINE PUGIXML_NO_XPATH OPTIONS -Os)
release_library(stb AS STB_LIBRARY INCLUDE . DEFINE STBI_WRITE_NO_STDIO
  UNIT "#define STB_IMAGE_WRITE_IMPLEMENTATION\n#include <stb/stb_image_write.h>\n")
release_library(toml AS tomlplusplus::tomlplusplus INCLUDE tomlplusplus/include OPTIONS -Os
  DEFINE TOML_HEADER_ONLY=0 TOML_ENABLE_WINDOWS_COMPAT=0 UNIT "#define TOML_IMPLEMENTATION\n#include <toml++/toml.h>\n")
release_library(uriparser AS URIPARSER_LIBRARY INCLUDE uriparser/include DEFINE URI_STATIC_BUILD URI_NO_UNICODE
  SOURCES uriparser/src/UriCommon.c uriparser/src/UriEscape.c uriparser/src/UriFile.c)
release_library(opensubdiv AS OPENSUBDIV_LIBRARY UNITY INCLUDE opensubdiv OPTIONS -O1 -D_USE_MATH_DEFINES
  SOURCES opensubdiv/opensubdiv/far/topology*.cpp opensubdiv/opensubdiv/far/error.cpp
    opensubdiv/opensubdiv/sdc/*.cpp opensubdiv/opensubdiv/vtr/*.cpp)
set_source_files_properties(${MORPHLINT_SOURCES}/opensubdiv/opensubdiv/vtr/quadRefinement.cpp
  ${MORPHLINT_SOURCES}/opensubdiv/opensubdiv/vtr/triRefinement.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(opensubdiv INTERFACE _USE_MATH_DEFINES)

# Meshes only, in every version of the bitstream.
release_library(draco AS DRACO_LIBRARY UNITY INCLUDE draco/src
  SOURCES draco/src/draco/attributes/*.cc draco/src/draco/compression/*.cc draco/src/draco/core/*.cc
    draco/src/draco/mesh/*.cc draco/src/draco/metadata/*.cc draco/src/draco/point_cloud/*.cc
  WITHOUT test encod kd_tree points_tree point_cloud_sequential builder cycle_timer equivalent cleanup stripifier)
file(CONFIGURE OUTPUT ${generated}/draco/draco_features.h CONTENT [[
#include <algorithm>
#include <cstdint>
#define DRACO_MESH_COMPRESSION_SUPPORTED
#define DRACO_NORMAL_ENCODING_SUPPORTED
#define DRACO_STANDARD_EDGEBREAKER_SUPPORTED
#define DRACO_PREDICTIVE_EDGEBREAKER_SUPPORTED
#define DRACO_BACKWARDS_COMPATIBILITY_SUPPORTED
]])
target_include_directories(draco SYSTEM PUBLIC ${generated})

release_library(meshopt_0 INCLUDE meshoptimizer/src
  SOURCES meshoptimizer/src/*codec.cpp meshoptimizer/src/vertexfilter.cpp)
release_library(meshopt_1 INCLUDE meshopt-wasm SOURCES meshopt-wasm/decoder.c OPTIONS -fexceptions
  DEFINE WASM_RT_MEMCHECK_SIGNAL_HANDLER=0 WASM_RT_USE_STACK_DEPTH_COUNT=0)
add_library(meshopt STATIC ${CMAKE_CURRENT_LIST_DIR}/meshopt/khr_decoder.cc)
add_library(meshoptimizer::meshoptimizer ALIAS meshopt)
target_include_directories(meshopt PUBLIC ${CMAKE_CURRENT_LIST_DIR}/meshopt)
target_link_libraries(meshopt PUBLIC meshopt_0 PRIVATE meshopt_1)
