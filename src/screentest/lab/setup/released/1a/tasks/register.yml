platform: linux
caches: [{path: store}]  # only to save fetching every branch anew
params:
  SCREENTEST_REPOSITORY:
  SCREENTEST_GIT_KEY:
  SCREENTEST_MAIN_BRANCH:
run: {path: screentest, args: [register, --push, --store, store]}
