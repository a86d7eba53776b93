morphlint_add_layer(morphlint_gltf
  SOURCES
    accessor.cpp
    animation_loader.cpp
    asset_paths.cpp
    builder.cpp
    delta_reader.cpp
    document.cpp
    fields.cpp
    json_depth.cpp
    load.cpp
    mesh_loader.cpp
    scene_loader.cpp
    textures.cpp
    patch/patch.cpp
    patch/patch_writer.cpp
    patch/references.cpp
    patch/save.cpp
    patch/splice.cpp
    patch/static_mesh.cpp
    patch/targets.cpp
    patch/weights.cpp
  HEADERS
    accessor.hpp
    builder.hpp
    document.hpp
    fields.hpp
    json_depth.hpp
    load.hpp
    textures.hpp
    try_invoke.hpp
    patch/patch.hpp
    patch/patch_writer.hpp
    patch/save.hpp
    patch/targets.hpp
)
target_link_libraries(morphlint_gltf
  PUBLIC morphlint_base nlohmann_json::nlohmann_json
  PRIVATE morphlint_fbx $<COMPILE_ONLY:TinyGLTF::TinyGLTF> meshoptimizer::meshoptimizer ${DRACO_LIBRARY}
    ${URIPARSER_LIBRARY} ${BASE64_LIBRARY})
# It compiles tinygltf's implementation, which includes <windows.h> on Windows.
set_source_files_properties(scene_loader.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_precompile_headers(morphlint_gltf PRIVATE ${MORPHLINT_COMMON_HEADERS} <nlohmann/json.hpp>)
# The loader refuses a number that a 32-bit size cannot hold.
target_compile_options(morphlint_gltf PRIVATE $<$<PLATFORM_ID:Emscripten>:-Wno-c++11-narrowing>)
