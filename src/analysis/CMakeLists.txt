morphlint_add_layer(morphlint_analysis PRECOMPILED_FROM morphlint_base
  SOURCES
    angular_error.cpp
    clamped_values.cpp
    classifier.cpp
    context.cpp
    features.cpp
    morphed_surface.cpp
    pose_sample.cpp
    position_stats.cpp
    row_shift.cpp
    vector_causes.cpp
    visibility.cpp
    weights.cpp
  HEADERS
    angular_error.hpp
    clamped_values.hpp
    classifier.hpp
    context.hpp
    features.hpp
    morphed_surface.hpp
    pose_sample.hpp
    position_stats.hpp
    row_shift.hpp
    vector_causes.hpp
    visibility.hpp
)
target_link_libraries(morphlint_analysis PUBLIC morphlint_geometry)
# bench/fold_weights.cpp replaces this object at link time.
set_source_files_properties(weights.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
