- id: morphlint
  name: morphlint
  description: Checks the morph targets of glTF and VRM files, with the morphlint that is on the PATH.
  language: system
  entry: morphlint check --only-assets
  files: &assets (?i)\.(glb|gltf|vrm|bin|morph\.toml)$
  # morphlint uses every core itself.
  require_serial: true

- id: morphlint-npm
  name: morphlint
  description: The same, with the npm package that the project has installed.
  language: system
  entry: node node_modules/morphlint/bin.js check --only-assets
  files: *assets
  require_serial: true
