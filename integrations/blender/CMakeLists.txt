# The Blender add-on, as the zip that Blender installs. Unlike the one from `package`, it holds no program.
set(addon_sources
  morphlint/__init__.py
  morphlint/after_export.py
  morphlint/blender_manifest.toml
  morphlint/checking.py
  morphlint/export.py
  morphlint/export_losses.py
  morphlint/export_worker.py
  morphlint/finding.py
  morphlint/jobs.py
  morphlint/locate.py
  morphlint/modifiers.py
  morphlint/operators.py
  morphlint/panel.py
  morphlint/program.py
  morphlint/results.py
  morphlint/selection.py
)
set(addon_zip ${PROJECT_BINARY_DIR}/morphlint-blender.zip)

add_custom_command(OUTPUT ${addon_zip} DEPENDS ${addon_sources} VERBATIM
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMAND ${CMAKE_COMMAND} -E tar cf ${addon_zip} --format=zip ${addon_sources})
add_custom_target(morphlint_blender_addon DEPENDS ${addon_zip})
add_dependencies(morphlint morphlint_blender_addon)
install(FILES ${addon_zip} DESTINATION share/morphlint)
