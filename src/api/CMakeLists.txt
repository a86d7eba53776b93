# The objects of the public interface. The tests link them beside the other layers.
add_library(morphlint_api OBJECT api.cpp)
target_include_directories(morphlint_api PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(morphlint_api PUBLIC morphlint_edit)
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  target_precompile_headers(morphlint_api REUSE_FROM morphlint_gltf)
endif()

add_library(morphlint_library SHARED)
add_library(morphlint::morphlint ALIAS morphlint_library)
target_sources(morphlint_library PUBLIC FILE_SET HEADERS BASE_DIRS ${PROJECT_SOURCE_DIR}/include
  FILES ${PROJECT_SOURCE_DIR}/include/morphlint/morphlint.hpp)
target_link_libraries(morphlint_library PRIVATE morphlint_api)
target_compile_features(morphlint_library INTERFACE cxx_std_17)
morphlint_link_static_runtime(morphlint_library)
# A minor release may add fields to the public structs, which keeps source but not binaries compatible.
set_target_properties(morphlint_library PROPERTIES OUTPUT_NAME morphlint EXPORT_NAME morphlint
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
