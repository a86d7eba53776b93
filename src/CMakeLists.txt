# From the bottom up. A layer sees the headers of those that it is `ON`, and of all beneath them.
morphlint_layer(base SHOWS Threads::Threads fmt::fmt glm::glm tomlplusplus::tomlplusplus HIDES ${UTF8PROC_LIBRARY})
morphlint_layer(gltf ON base SHOWS nlohmann_json::nlohmann_json
  HIDES TinyGLTF::TinyGLTF meshoptimizer::meshoptimizer ${DRACO_LIBRARY} ${URIPARSER_LIBRARY} ${BASE64_LIBRARY})
morphlint_layer(geometry ON base)
morphlint_layer(evidence ON geometry)
morphlint_layer(expected ON evidence HIDES nanoflann::nanoflann ${BASE64_LIBRARY})
morphlint_layer(rules ON expected)
morphlint_layer(check ON rules gltf)
morphlint_layer(edit ON check HIDES Eigen3::Eigen ZLIB::ZLIB)
set_source_files_properties(edit/mend/least_squares.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
morphlint_layer(flower ON expected gltf HIDES ${OPENSUBDIV_LIBRARY} ${STB_LIBRARY})
morphlint_layer(app ON edit
  HIDES pugixml::pugixml meshoptimizer::meshoptimizer ${URIPARSER_LIBRARY} ${UTF8PROC_LIBRARY} ${BASE64_LIBRARY}
    ZLIB::ZLIB)
morphlint_layer(api ON edit)
target_include_directories(morphlint_api PUBLIC ${PROJECT_SOURCE_DIR}/include)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(morphlint ${cli_sources})
morphlint_unite_folders(morphlint)
morphlint_expose_folder(morphlint cli)
target_link_libraries(morphlint PRIVATE morphlint_app morphlint_flower CLI11::CLI11)
target_precompile_headers(morphlint PRIVATE ${COMMON_HEADERS} <CLI/CLI.hpp>)
# Argument parsing is slow to optimise and takes no time to run.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES -O2)
  target_compile_options(morphlint PRIVATE $<$<CONFIG:Release>:-O1>)
endif()
