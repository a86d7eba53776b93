morphlint_add_layer(morphlint_conformance PRECOMPILED_FROM morphlint_gltf
  SOURCES
    bug_variants.cpp
    cases.cpp
    causes.cpp
    check.cpp
    diagnosis.cpp
    fitting.cpp
    init.cpp
    kit.cpp
    matching.cpp
    results.cpp
    simulation.cpp
  HEADERS
    bug_variants.hpp
    cases.hpp
    causes.hpp
    check.hpp
    diagnosis.hpp
    fitting.hpp
    init.hpp
    kit.hpp
    matching.hpp
    results.hpp
    simulation.hpp
)
target_link_libraries(morphlint_conformance PUBLIC morphlint_geometry morphlint_gltf PRIVATE ZLIB::ZLIB)
