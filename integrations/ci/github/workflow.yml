# An example for .github/workflows/, where the npm package is kept in the repository's tools/ directory.
name: Morph targets
on: [push, pull_request]
jobs:
  morphlint:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v7
        with:
          lfs: true
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - run: npm install --global ./tools/morphlint-*.tgz
      - run: >-
          morphlint assets ${SOURCE_DIRECTORY:+--reference "$SOURCE_DIRECTORY"} --shard ${{ matrix.shard }}/2
          --format github --min-severity warning --summary "$GITHUB_STEP_SUMMARY"
        env:
          SOURCE_DIRECTORY: "" # what the assets were converted from; set it to report what the conversion changed
