# The flower studio: its page, and the generator that runs in it. The page embeds the generator, so what both use is
# a library of its own.
morphlint_add_layer(morphlint_studio_requests PRECOMPILED_FROM morphlint_gltf SOURCES requests.cpp HEADERS requests.hpp)
target_link_libraries(morphlint_studio_requests PUBLIC morphlint_flower)

morphlint_add_layer(morphlint_studio PRECOMPILED_FROM morphlint_gltf SOURCES page.cpp HEADERS page.hpp)
target_link_libraries(morphlint_studio PUBLIC morphlint_studio_requests)
morphlint_embed_page(morphlint_studio kStudioHtml flower)

set(generator ${MORPHLINT_FLOWER_GENERATOR})
if(EMSCRIPTEN)
  # One script for a worker, with its WebAssembly inside. It is linked at -O1 for the reason in ../wasm/CMakeLists.txt.
  set(worker ${PROJECT_SOURCE_DIR}/web/flower/worker.js)
  add_executable(morphlint_flower_generator module.cpp)
  target_link_libraries(morphlint_flower_generator PRIVATE morphlint_studio_requests)
  set_target_properties(morphlint_flower_generator PROPERTIES OUTPUT_NAME flower_generator SUFFIX .js
    LINK_DEPENDS ${worker})
  target_link_options(morphlint_flower_generator PRIVATE -O1 --no-entry -sSINGLE_FILE -sENVIRONMENT=worker
    -sFILESYSTEM=0 -sMODULARIZE -sEXPORT_NAME=createGenerator -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=4MB
    -sDYNAMIC_EXECUTION=0 -sEXPORTED_FUNCTIONS=_answer,_glbData,_glbSize -sEXPORTED_RUNTIME_METHODS=ccall,HEAPU8
    --extern-post-js=${worker})
  add_dependencies(morphlint_studio morphlint_flower_generator)
  set(generator ${PROJECT_BINARY_DIR}/flower_generator.js)
elseif(NOT generator)
  message(NOTICE "The flower studio of this build has no live preview, which is WebAssembly. To add it, run "
    "`scripts/dist npm`, and set MORPHLINT_FLOWER_GENERATOR to build-dist/npm/flower_generator.js.")
  set(generator ${CMAKE_CURRENT_BINARY_DIR}/empty.js)
  file(CONFIGURE OUTPUT ${generator} CONTENT "")
endif()
morphlint_embed_file(morphlint_studio kFlowerGenerator ${generator})
