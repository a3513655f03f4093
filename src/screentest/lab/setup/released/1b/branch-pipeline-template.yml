# One experiment branch. This file and tasks/ come from main; the branch supplies only data, which travels in files and
# never through a var. Secrets stay as vars here, and are looked up when a step runs.
resource_types:
  - name: screentest
    type: registry-image
    source: &image {repository: ((image_repository)), tag: ((image_tag))}

resources:
  - name: image
    type: registry-image
    icon: docker
    source: *image
  - name: main
    type: git
    icon: git
    source: {uri: ((repository)), branch: ((main_branch)), private_key: ((git_private_key))}
  - name: experiment
    type: git
    icon: flask
    source: {uri: ((repository)), branch: ((branch)), private_key: ((git_private_key))}
  - name: gpu
    type: screentest
    icon: lock
    source: {kind: gpus, repository: ((repository)), private_key: ((git_private_key))}
  - name: results
    type: screentest
    icon: database
    source: {kind: results, repository: ((repository)), private_key: ((git_private_key))}
  - name: new-results
    type: screentest
    icon: filmstrip
    source: {kind: results, repository: ((repository)), private_key: ((git_private_key)), branch: ((branch))}
  - name: immich
    type: screentest
    icon: image-album
    source:
      kind: immich
      url: ((immich_url))
      public_url: ((immich_public_url))
      api_key: ((immich_api_key))
      repository: ((repository))
      private_key: ((git_private_key))
      main_branch: ((main_branch))
      branch: ((branch))

jobs:
  - name: run-changed-workflows
    serial: true
    plan:
      # The resource that archives, so that what would fail after the renders fails now.
      - put: preflight
        resource: immich
        inputs: []
        params: {preflight: true}
        no_get: true
        timeout: 5m
        on_error: {put: results, inputs: [], params: {branch: ((branch)), stopped: preflight}, no_get: true}
      - in_parallel:
          - {get: image}
          - {get: main, params: {depth: 1}}
          - {get: experiment, trigger: true, params: {fetch: [((main_branch))]}}
        attempts: 3
      - task: plan
        image: image
        file: main/tasks/plan.yml
        timeout: 20m
        params: &lab
          SCREENTEST_REPOSITORY: ((repository))
          SCREENTEST_GIT_KEY: ((git_private_key))
          SCREENTEST_MAIN_BRANCH: ((main_branch))
          SCREENTEST_BRANCH: ((branch))
        ensure: &publish
          {put: results, inputs: [store], params: {store: store}, no_get: true, attempts: 3, timeout: 15m}
      - {load_var: locks, file: plan/locks.json, reveal: true}
      # No item when there is nothing to render, and then no lock is taken.
      - across:
          - {var: usable, values: ((.:locks))}
        do:
          - do:
              - do:
                  - put: gpu
                    inputs: []
                    params: {acquire: ((.:usable))}
                    on_abort: &no_gpu {put: results, inputs: [], params: {branch: ((branch)), stopped: lock}, no_get: true}
                    on_failure: *no_gpu
                    on_error: *no_gpu
                  - task: render
                    image: image
                    file: main/tasks/render.yml
                    params: *lab
                    on_error: {put: results, inputs: [], params: {branch: ((branch)), stopped: render}, no_get: true}
                ensure:
                  put: release
                  resource: gpu
                  inputs: []
                  params: {release: true}
                  no_get: true
                  attempts: 5
                  timeout: 10m
            ensure: *publish  # within the `across`, since what is made there is not seen outside it

  # These two follow new results, not a green build: a run that stopped halfway is reported and archived too.
  # Both write the report, so they take turns.
  - name: compare
    serial_groups: [report]
    plan:
      - in_parallel:
          - {get: image}
          - {get: main, params: {depth: 1}}
          - {get: new-results, trigger: true}
        attempts: 3
      - task: compare
        image: image
        file: main/tasks/compare.yml
        params:
          <<: *lab
          IMMICH_URL: ((immich_url))
          IMMICH_API_KEY: ((immich_api_key))
        ensure: *publish

  - name: archive
    serial_groups: [report]
    plan:
      - {get: new-results, trigger: true, attempts: 3}
      - put: immich
        inputs: []
        attempts: 2
        no_get: true
        on_error: {put: results, inputs: [], params: {branch: ((branch)), stopped: archive}, no_get: true}
