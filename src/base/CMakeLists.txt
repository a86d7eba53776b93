morphlint_add_layer(morphlint_base
  SOURCES
    diagnostic.cpp
    files.cpp
    mesh.cpp
    name_parser.cpp
    parallel.cpp
    posix.cpp
    text_format.cpp
    toml_file.cpp
    windows.cpp
  HEADERS
    asset.hpp
    diagnostic.hpp
    error.hpp
    limits.hpp
    math.hpp
    mesh.hpp
    name_parser.hpp
    native.hpp
    parallel.hpp
    ranges.hpp
    repair.hpp
    resolved_contract.hpp
    results.hpp
    simd.hpp
    system.hpp
    text_format.hpp
    toml_file.hpp
)
target_link_libraries(morphlint_base
  PUBLIC Threads::Threads fmt::fmt glm::glm tomlplusplus::tomlplusplus
  PRIVATE ${UTF8PROC_LIBRARY})
target_compile_definitions(morphlint_base PUBLIC MORPHLINT_VERSION="${PROJECT_VERSION}" GLM_FORCE_CTOR_INIT)
target_precompile_headers(morphlint_base PRIVATE ${MORPHLINT_COMMON_HEADERS})
