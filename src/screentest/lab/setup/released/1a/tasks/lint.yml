platform: linux
inputs: [{name: main}]
run: {path: screentest, args: [pipeline, lint, main]}
