# The npm package's two modules share all objects. The command has threads and Node's files. The ES module has
# neither, since a page may only share memory if its server sends special headers.
add_executable(morphlint_core module.cpp)
target_link_libraries(morphlint_core PRIVATE morphlint_app)
target_precompile_headers(morphlint_core REUSE_FROM morphlint_gltf)

add_library(morphlint_fast_string OBJECT fast_string.cpp)
target_link_libraries(morphlint_core PRIVATE morphlint_fast_string)
target_link_libraries(morphlint PRIVATE morphlint_fast_string)

# conda-forge's Binaryen is too old for the passes that a link at -O2 runs. The code is compiled at -O2 all the same.
set(shared_options -O1 -sMODULARIZE -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB -sSTACK_SIZE=4MB -sDYNAMIC_EXECUTION=0)
set(progress ${PROJECT_SOURCE_DIR}/integrations/npm/progress.js)
set_target_properties(morphlint_core PROPERTIES OUTPUT_NAME core SUFFIX .mjs LINK_DEPENDS ${progress})
target_link_options(morphlint_core PRIVATE ${shared_options} --no-entry -sEXPORT_ES6 -sENVIRONMENT=web,worker
  -sEXPORTED_FUNCTIONS=_addFile,_runRequest,_getFileData,_getFileSize,_releaseFiles
  -sEXPORTED_RUNTIME_METHODS=ccall,HEAPU8,FS -lworkerfs.js --js-library=${progress})

set(direct_calls ${PROJECT_SOURCE_DIR}/integrations/npm/direct_calls.js)
set_target_properties(morphlint PROPERTIES OUTPUT_NAME command SUFFIX .cjs LINK_DEPENDS ${direct_calls})
target_link_options(morphlint PRIVATE ${shared_options} -pthread -Wno-pthreads-mem-growth -sPROXY_TO_PTHREAD
  -sPTHREAD_POOL_SIZE=2 -sPTHREAD_POOL_DELAY_LOAD -sPTHREAD_POOL_SIZE_STRICT=0
  -sEXIT_RUNTIME -sENVIRONMENT=node -sNODERAWFS -sEXPORTED_RUNTIME_METHODS=FS,ENV,ERRNO_CODES --js-library=${direct_calls})
