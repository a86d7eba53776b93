morphlint_add_layer(morphlint_flower PRECOMPILED_FROM morphlint_gltf
  SOURCES
    faults.cpp
    files.cpp
    nesting.cpp
    plant.cpp
    quad_mesh.cpp
    recipe.cpp
    whorl.cpp
  HEADERS
    color.hpp
    deterministic_math.hpp
    plant.hpp
    quad_mesh.hpp
    recipe.hpp
    whorl.hpp
)
target_link_libraries(morphlint_flower
  PUBLIC morphlint_comparison morphlint_gltf
  PRIVATE ${OPENSUBDIV_LIBRARY} ${STB_LIBRARY})
