cmake_minimum_required(VERSION 4.4)
project(example LANGUAGES CXX)

set(MORPHLINT_GIT_URL "" CACHE STRING "Build the library from this repository, in place of an installed one")
if(MORPHLINT_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(morphlint GIT_REPOSITORY ${MORPHLINT_GIT_URL} GIT_TAG HEAD)
  FetchContent_MakeAvailable(morphlint)
else()
  find_package(morphlint 0.1 REQUIRED)
endif()

add_executable(example main.cpp)
target_link_libraries(example PRIVATE morphlint::morphlint)
# The library needs no runtime newer than the system's. With these options, neither does this program.
target_link_options(example PRIVATE $<$<PLATFORM_ID:Linux>:-static-libstdc++ -static-libgcc>)
