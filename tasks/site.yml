# screentest lab files, version 2
platform: linux
caches: [{path: store}]  # only to save fetching every branch anew
params:
  SCREENTEST_REPOSITORY:
  SCREENTEST_GIT_KEY:
  SCREENTEST_HOST_KEY:
  SCREENTEST_NOTIFY:
  SCREENTEST_MAIN_BRANCH:
  SCREENTEST_SITE_URL:
run: {path: screentest, args: [site, --push, --store, store]}
