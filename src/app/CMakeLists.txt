morphlint_add_layer(morphlint_app PRECOMPILED_FROM morphlint_gltf
  SOURCES
    config/baseline.cpp
    config/config.cpp
    html_report/model_data.cpp
    html_report/page.cpp
    html_report/scene_data.cpp
    inspect/inspection.cpp
    inspect/inspection_format.cpp
    paths.cpp
    report/edit_json.cpp
    report/emitter.cpp
    report/json.cpp
    report/csv.cpp
    report/markdown.cpp
    report/style.cpp
    report/text.cpp
    run/counterparts.cpp
    run/file_details.cpp
    run/run.cpp
    run/settings.cpp
  HEADERS
    config/baseline.hpp
    config/config.hpp
    html_report/page.hpp
    html_report/scene_data.hpp
    inspect/inspection.hpp
    paths.hpp
    report/edit_json.hpp
    report/emitter.hpp
    report/style.hpp
    run/counterparts.hpp
    run/file_details.hpp
    run/run.hpp
    run/settings.hpp
)
target_link_libraries(morphlint_app
  PUBLIC morphlint_edit
  PRIVATE pugixml::pugixml meshoptimizer::meshoptimizer ZLIB::ZLIB ${URIPARSER_LIBRARY} ${UTF8PROC_LIBRARY}
    ${BASE64_LIBRARY})
morphlint_embed_page(morphlint_app kViewerHtml report)
