name: morphlint
description: Checks the morph targets of glTF and VRM files, annotates the findings, and writes the job summary.
inputs:
  paths:
    description: Files and directories to check, one per line.
    default: .
  reference:
    description: The source file, or the directory of the sources, to compare with. Their own warnings become infos.
    default: ""
  min-severity:
    description: The lowest severity that is annotated (error, warning or info). If empty, morphlint.toml decides.
    default: warning
  summary:
    description: Whether to write the job summary (true or false).
    default: "true"
  args:
    description: Further flags of `morphlint check`, separated by spaces or line breaks.
    default: ""
  release:
    description: >-
      The path of a release file: the npm package, or the archive for the runner's system. Without it, morphlint must
      be on the PATH or in node_modules.
    default: ""
runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/step"'
      env:
        MORPHLINT_PATHS: ${{ inputs.paths }}
        MORPHLINT_REFERENCE: ${{ inputs.reference }}
        MORPHLINT_MIN_SEVERITY: ${{ inputs.min-severity }}
        MORPHLINT_SUMMARY: ${{ inputs.summary }}
        MORPHLINT_ARGS: ${{ inputs.args }}
        MORPHLINT_RELEASE: ${{ inputs.release }}
