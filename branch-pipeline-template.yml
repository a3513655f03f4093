# screentest lab files, version 2
# One experiment branch. This file and tasks/ come from main; the branch supplies only data, which travels in files and
# never through a var. Secrets stay as vars here, and are looked up when a step runs.
#
# Nothing here polls the remote. The parent does, and changes `revision`, `main_revision`, `news` or `retry` when there
# is something new. Concourse checks a resource as soon as its source changes.
resource_types:
  - name: screentest
    type: registry-image
    check_every: 1h
    source: &image {repository: ((image_repository)), tag: ((image_tag))}

resources:
  - name: image
    type: registry-image
    icon: docker
    check_every: 1h
    source: *image
  - name: main
    type: git
    icon: git
    check_every: 24h
    source:
      uri: ((repository))
      branch: ((main_branch))
      private_key: ((git_private_key))
      git_config:
        - {name: screentest.revision, value: ((main_revision))}
        - &retry {name: screentest.retry, value: ((retry))}  # A check that failed is otherwise not tried for a day.
        - &host_key  # The git resource has no setting for this, and takes any host's word.
          name: core.sshCommand
          value: >-
            test -z "((host_key))" || set -- -oStrictHostKeyChecking=yes -oHostKeyAlias=lab
            -oKnownHostsCommand="/bin/echo lab ((host_key))" "$@"; ssh
  - name: experiment
    type: git
    icon: flask
    check_every: 24h
    source:
      uri: ((repository))
      branch: ((branch))
      private_key: ((git_private_key))
      git_config: [{name: screentest.revision, value: ((revision))}, *retry, *host_key]
  - name: retry
    type: screentest
    icon: restart
    check_every: 24h
    source: {kind: signal, news: ((retry))}
  - name: gpu
    type: screentest
    icon: lock
    check_every: never
    source: {kind: gpus, repository: ((repository)), private_key: ((git_private_key)), host_key: ((host_key))}
  - name: results
    type: screentest
    icon: database
    check_every: never
    source: {kind: results, repository: ((repository)), private_key: ((git_private_key)), host_key: ((host_key))}
  - name: new-results
    type: screentest
    icon: filmstrip
    check_every: 24h
    source:
      kind: results
      repository: ((repository))
      private_key: ((git_private_key))
      host_key: ((host_key))
      branch: ((branch))
      news: ((news))
  # <immich>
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
      host_key: ((host_key))
      main_branch: ((main_branch))
      branch: ((branch))
  # </immich>

jobs:
  - name: run-changed-workflows
    serial: true
    plan:
      # <immich>
      # The resource that archives, so that what would fail after the renders fails now.
      - put: preflight
        resource: immich
        inputs: []
        params: {preflight: true}
        no_get: true
        timeout: 5m
        on_error: {put: results, inputs: [], params: {branch: ((branch)), stopped: preflight}, no_get: true}
      # </immich>
      - in_parallel:
          - {get: image}
          - {get: main, params: {depth: 1, disable_git_lfs: true}}
          - {get: experiment, trigger: true, params: {fetch: [((main_branch))]}}
          - {get: retry, trigger: true}
        attempts: 3
      - task: plan
        image: image
        file: main/tasks/plan.yml
        timeout: 20m
        params: &lab
          SCREENTEST_REPOSITORY: ((repository))
          SCREENTEST_GIT_KEY: ((git_private_key))
          SCREENTEST_HOST_KEY: ((host_key))
          SCREENTEST_NOTIFY: ((notify_urls))
          SCREENTEST_MAIN_BRANCH: ((main_branch))
          SCREENTEST_BRANCH: ((branch))
        on_failure: &publish
          {put: results, inputs: [store], params: {store: store}, no_get: true, attempts: 3, timeout: 15m}
      - {load_var: locks, file: plan/locks.json, reveal: true}
      - in_parallel:
          fail_fast: true
          steps:
            - *publish
            # No item when there is nothing to render, and then no lock is taken.
            - across:
                - {var: usable, values: ((.:locks))}
              do:
                - do:
                    - put: gpu
                      inputs: []
                      params: {acquire: ((.:usable))}
                    - task: render
                      image: image
                      file: main/tasks/render.yml
                      params: *lab
                      ensure: {<<: *publish, put: new-results}  # which starts `compare` at once
                  ensure:
                    put: release
                    resource: gpu
                    inputs: []
                    params: {release: true}
                    no_get: true
                    attempts: 5
                    timeout: 10m
    on_failure: &stop
      {put: results, inputs: [], params: {branch: ((branch)), stopped: build, how: failed}, no_get: true, attempts: 3}
    on_error: {<<: *stop, params: {branch: ((branch)), stopped: build, how: errored}}
    on_abort: {<<: *stop, params: {branch: ((branch)), stopped: build, how: aborted}}

  # These follow new results, not a green build: a run that stopped halfway is reported too.
  # They write the same report, so they take turns.
  - name: compare
    serial_groups: [report]
    plan:
      - in_parallel:
          - {get: image}
          - {get: main, params: {depth: 1, disable_git_lfs: true}}
          - {get: new-results, trigger: true}
        attempts: 3
      - task: compare
        image: image
        file: main/tasks/compare.yml
        params:
          <<: *lab
          # <immich>
          IMMICH_URL: ((immich_url))
          IMMICH_API_KEY: ((immich_api_key))
          # </immich>
        ensure: *publish
    on_failure: {<<: *stop, params: {branch: ((branch)), stopped: compare, how: failed}}
    on_error: {<<: *stop, params: {branch: ((branch)), stopped: compare, how: errored}}
    on_abort: {<<: *stop, params: {branch: ((branch)), stopped: compare, how: aborted}}
  # <immich>

  - name: archive
    serial_groups: [report]
    plan:
      - {get: new-results, trigger: true, attempts: 3}
      - put: immich
        inputs: []
        attempts: 2
        no_get: true
    on_failure: {<<: *stop, params: {branch: ((branch)), stopped: archive, how: failed}}
    on_error: {<<: *stop, params: {branch: ((branch)), stopped: archive, how: errored}}
    on_abort: {<<: *stop, params: {branch: ((branch)), stopped: archive, how: aborted}}
  # </immich>
