morphlint_add_layer(morphlint_check PRECOMPILED_FROM morphlint_gltf
  SOURCES
    check.cpp
    inherited.cpp
    inputs.cpp
    pose_error.cpp
    run_rules.cpp
  HEADERS
    check.hpp
    inherited.hpp
    pose_error.hpp
    run_rules.hpp
)
target_link_libraries(morphlint_check PUBLIC morphlint_rules morphlint_gltf)
