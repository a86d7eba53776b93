# An example .gitlab-ci.yml, where the npm package is kept in the repository's tools/ directory.
morphlint:
  image: node:26
  parallel: 2
  variables:
    SOURCE_DIRECTORY: "" # what the assets were converted from; set it to report what the conversion changed
  before_script:
    - npm install --global ./tools/morphlint-*.tgz
  script:
    - >-
      morphlint assets ${SOURCE_DIRECTORY:+--reference "$SOURCE_DIRECTORY"}
      --shard "${CI_NODE_INDEX:-1}/$CI_NODE_TOTAL" --min-severity warning --output morphlint.xml --summary morphlint.md
  artifacts:
    when: always
    paths: [morphlint.md]
    reports:
      junit: morphlint.xml
