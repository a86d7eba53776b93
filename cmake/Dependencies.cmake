# The system's libraries. scripts/setup installs all of them.
find_package(Threads REQUIRED)
find_package(TinyGLTF REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(glm REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(nanoflann REQUIRED)
find_package(ZLIB REQUIRED)

# Debian's meshoptimizer predates KHR_meshopt_compression, so scripts/setup installs conda-forge's into the cache.
find_package(meshoptimizer 1.0 QUIET
  HINTS $ENV{XDG_CACHE_HOME}/morphlint/meshoptimizer $ENV{HOME}/.cache/morphlint/meshoptimizer)
if(NOT meshoptimizer_FOUND)
  message(FATAL_ERROR "morphlint requires meshoptimizer 1.0 or later, to read KHR_meshopt_compression. "
    "Run ${PROJECT_SOURCE_DIR}/scripts/setup, or add its prefix to CMAKE_PREFIX_PATH.")
endif()
# Its export macros are not needed to call it, and would invalidate the precompiled header that layers share.
if(NOT WIN32)
  set_property(TARGET meshoptimizer::meshoptimizer PROPERTY INTERFACE_COMPILE_DEFINITIONS)
endif()

# Debian's CMake files for these are absent, or name archives that it does not ship.
find_library(BASE64_LIBRARY modpbase64 REQUIRED)
find_library(DRACO_LIBRARY draco REQUIRED)
find_library(URIPARSER_LIBRARY uriparser REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

if(MORPHLINT_PROGRAM)
  find_package(CLI11 REQUIRED)
  find_package(pugixml REQUIRED)
  find_library(OPENSUBDIV_LIBRARY osdCPU REQUIRED)
  find_library(STB_LIBRARY stb REQUIRED)
endif()
