platform: linux
inputs: [{name: experiment}]
outputs: [{name: store}, {name: plan}]
params:
  SCREENTEST_REPOSITORY:
  SCREENTEST_GIT_KEY:
  SCREENTEST_MAIN_BRANCH:
  SCREENTEST_BRANCH:
run: {path: screentest, args: [branch, plan, experiment, --store, store, --locks, plan/locks.json]}
