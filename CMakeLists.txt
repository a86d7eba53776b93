cmake_minimum_required(VERSION 3.22)
project(morphlint VERSION 0.1.0 DESCRIPTION "Validator for glTF morph targets" LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The same objects go into the program and into the shared library, which exports only the public header.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

option(MORPHLINT_TESTS "Build the tests" ON)
option(MORPHLINT_WERROR "Treat warnings as errors" OFF)
set(MORPHLINT_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")

# Fused multiply-add would make results differ between processors.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno
  -fno-trapping-math)
if(MORPHLINT_WERROR)
  add_compile_options(-Werror)
endif()

if(MORPHLINT_SANITIZE)
  add_compile_options(-fsanitize=${MORPHLINT_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${MORPHLINT_SANITIZE})
endif()

include(src/dependencies.cmake)
include(src/embed.cmake)
include(src/layers.cmake)
add_subdirectory(src)
if(MORPHLINT_TESTS)
  add_subdirectory(tests)
endif()

# Parts that bring their own build steps.
file(GLOB parts CONFIGURE_DEPENDS src/*/build.cmake src/app/*/build.cmake integrations/*/build.cmake)
foreach(part IN LISTS parts)
  include(${part})
endforeach()

add_executable(morphlint_clues EXCLUDE_FROM_ALL bench/clues.cpp)
target_link_libraries(morphlint_clues PRIVATE morphlint_rules morphlint_gltf)
