find_package(doctest REQUIRED)

add_executable(morphlint_tests
  ../testdata/samples.cpp
  main.cpp
  api/api_test.cpp
  check/decode_count_test.cpp
  check/output_test.cpp
  collision/attachment_test.cpp
  collision/flipped_triangles_test.cpp
  collision/in_betweens_test.cpp
  collision/lip_gap_test.cpp
  collision/search_test.cpp
  collision/self_intersection_test.cpp
  collision/tracer_test.cpp
  config/baseline_test.cpp
  config/config_test.cpp
  config/pattern_test.cpp
  conformance/conformance_test.cpp
  contract/agreement_test.cpp
  contract/faults_test.cpp
  contract/format_test.cpp
  contract/invariance_test.cpp
  contract/lock_test.cpp
  contract/name_sets_test.cpp
  deformation/bounds_test.cpp
  deformation/cost_test.cpp
  deformation/engine_test.cpp
  deformation/eval_test.cpp
  deformation/weight_rules_test.cpp
  fbx/fbx_test.cpp
  fix/fixable_test.cpp
  fix/patch_test.cpp
  fix/repairs_test.cpp
  fix/restore_test.cpp
  fix/saving_test.cpp
  fix/stored_normals_test.cpp
  fix/transaction_test.cpp
  flower/cage_test.cpp
  flower/command_test.cpp
  flower/nesting_test.cpp
  flower/plant_test.cpp
  flower/portable_test.cpp
  flower/recipe_test.cpp
  flower/spline_test.cpp
  gltf/extremes_test.cpp
  gltf/malformed_test.cpp
  gltf/real_files_test.cpp
  gltf/storage_test.cpp
  gltf/tinygltf_test.cpp
  html_report/page_test.cpp
  parts/drivers_test.cpp
  parts/optimised_test.cpp
  parts/part_mismatch_test.cpp
  parts/required_test.cpp
  platform/platform_test.cpp
  reference/changes_test.cpp
  reference/identities_test.cpp
  reference/matching_test.cpp
  reference/target_list_test.cpp
  reference/weights_test.cpp
  run/check_command_test.cpp
  run/edit_commands_test.cpp
  run/gate_test.cpp
  run/inputs_test.cpp
  run/run_test.cpp
  run/writing_test.cpp
  shape/absolute_test.cpp
  shape/classification_test.cpp
  shape/exact_causes_test.cpp
  shape/order_test.cpp
  shape/redundancy_test.cpp
  shape/remap_test.cpp
  shape/sampled_normal_check_test.cpp
  shape/samples_test.cpp
  shape/shading_test.cpp
  shape/visibility_test.cpp
  slim/slim_test.cpp
  structure/clamped_deltas_test.cpp
  structure/structure_test.cpp
  support/compress.cpp
  support/fbx_sample.cpp
  support/harness.cpp
  support/head.cpp
  support/locations.cpp
  support/message_numbers.cpp
  support/pipeline.cpp
  target_synthesis/correct_test.cpp
  target_synthesis/transfer_test.cpp
)
target_sources(morphlint_tests PRIVATE FILE_SET HEADERS BASE_DIRS .. FILES
  ../testdata/samples.hpp
  collision/scenes.hpp
  contract/locked_head.hpp
  deformation/rigs.hpp
  fix/fix_fixture.hpp
  parts/character.hpp
  run/assets.hpp
  shape/shapes.hpp
  support/compress.hpp
  support/diagnostics.hpp
  support/fbx_sample.hpp
  support/harness.hpp
  support/head.hpp
  support/message_numbers.hpp
  support/pipeline.hpp
  target_synthesis/edit_helpers.hpp
)
morphlint_group_by_directory(morphlint_tests)
target_include_directories(morphlint_tests PRIVATE .)
# Draco comes with the gltf layer, after tinygltf. Named here it would come first, with the older tinygltf that
# Debian's build of it exports.
target_link_libraries(morphlint_tests PRIVATE morphlint_app morphlint_flower morphlint_api doctest::doctest
  meshoptimizer::meshoptimizer TinyGLTF::TinyGLTF ZLIB::ZLIB ${BASE64_LIBRARY})
target_precompile_headers(morphlint_tests PRIVATE ${MORPHLINT_COMMON_HEADERS} <nlohmann/json.hpp>)
# Tests compile faster unoptimised, and spend their time in the library.
target_compile_options(morphlint_tests PRIVATE $<$<CONFIG:Release>:-O0>)
# Under Clang, doctest includes <ciso646>, which libstdc++ warns of.
target_compile_options(morphlint_tests PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-cpp>)
add_dependencies(morphlint_tests morphlint)
set_source_files_properties(support/locations.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_DEFINITIONS "MORPHLINT_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";MORPHLINT_PROGRAM=\"$<TARGET_FILE:morphlint>\"")

include(${doctest_DIR}/doctest.cmake)
# doctest passes if a name selects no test case.
doctest_discover_tests(morphlint_tests PROPERTIES LABELS unit FAIL_REGULAR_EXPRESSION "test cases: +0 ")

# These suites drive the program through Python, Blender or a browser. Each installs the tools that it lacks.
foreach(suite IN ITEMS web ci blender bench contract edits)
  add_test(NAME suite/${suite} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${suite}/run)
  set_tests_properties(suite/${suite} PROPERTIES LABELS suite COST 100
    ENVIRONMENT MORPHLINT_BUILD_DIRECTORY=${PROJECT_BINARY_DIR})
endforeach()
# The first replaces web/node_modules, which the second reads when cpack rebuilds the pages.
set_tests_properties(suite/web suite/ci PROPERTIES RESOURCE_LOCK web_packages)

add_executable(make_testdata EXCLUDE_FROM_ALL ../testdata/make_testdata.cpp ../testdata/samples.cpp support/head.cpp)
target_include_directories(make_testdata PRIVATE . ..)
target_link_libraries(make_testdata PRIVATE morphlint_gltf morphlint_geometry)

if(MORPHLINT_SANITIZE MATCHES fuzzer)
  add_executable(morphlint_fuzz fuzz/fuzz.cpp fuzz/seeds.cpp fuzz/seeds.hpp support/head.cpp support/compress.cpp
    support/fbx_sample.cpp)
  target_include_directories(morphlint_fuzz PRIVATE .)
  target_link_libraries(morphlint_fuzz PRIVATE morphlint_app morphlint_flower meshoptimizer::meshoptimizer
    ZLIB::ZLIB -fsanitize=fuzzer)
endif()
