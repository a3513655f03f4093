# screentest lab files, version 2
platform: linux
outputs: [{name: store}]
params:
  SCREENTEST_REPOSITORY:
  SCREENTEST_GIT_KEY:
  SCREENTEST_HOST_KEY:
  SCREENTEST_NOTIFY:
  SCREENTEST_MAIN_BRANCH:
  SCREENTEST_BRANCH:
  # <immich>
  IMMICH_URL:
  IMMICH_API_KEY:
  # </immich>
run: {path: screentest, args: [branch, compare, --store, store]}
