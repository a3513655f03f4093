platform: linux
inputs: [{name: store}, {name: gpu}]
outputs: [{name: store}]
params:
  SCREENTEST_REPOSITORY:
  SCREENTEST_GIT_KEY:
  SCREENTEST_MAIN_BRANCH:
  SCREENTEST_BRANCH:
run: {path: screentest, args: [branch, render, --store, store, --lock, gpu/metadata]}
