platform: linux
outputs: [{name: store}]
params:
  SCREENTEST_REPOSITORY:
  SCREENTEST_GIT_KEY:
  SCREENTEST_MAIN_BRANCH:
  SCREENTEST_BRANCH:
  IMMICH_URL:
  IMMICH_API_KEY:
run: {path: screentest, args: [branch, compare, --store, store]}
