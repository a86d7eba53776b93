# The language standard, and the options that apply to every target.

# Cross compilers are exempt: integrations/release/fetch pins the newest one that is packaged for each platform.
set(minimum_version_GNU 16)
set(minimum_version_Clang 22)
set(minimum_version ${minimum_version_${CMAKE_CXX_COMPILER_ID}})
if(NOT CMAKE_CROSSCOMPILING AND (NOT minimum_version OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS minimum_version))
  message(FATAL_ERROR "morphlint requires GCC ${minimum_version_GNU} or Clang ${minimum_version_Clang}, but "
    "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. "
    "Set CXX, and configure again with --fresh.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# The same objects go into the program and into the shared library, which exports only the public header.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
  endif()
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Fused multiply-add would make results differ between processors.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math)
# -Wdangling-reference fires on every lookup that takes a temporary key and returns a reference into its container.
# -Wsubobject-linkage takes the sources of a unity build for headers.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
  "$<$<CXX_COMPILER_ID:GNU>:-Wno-dangling-reference;-Wno-subobject-linkage>")
# Clang rejects the compile-time format string check of fmt 9. GCC builds run that check.
add_compile_definitions($<$<CXX_COMPILER_ID:Clang>:FMT_CONSTEVAL=>)

if(MORPHLINT_SANITIZE)
  add_compile_options(-fsanitize=${MORPHLINT_SANITIZE} -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${MORPHLINT_SANITIZE})
endif()
