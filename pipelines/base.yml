# screentest lab files, version 2
# Set this with `screentest pipeline set`. It makes one instance of branch-pipeline-template.yml for each experiment
# branch, and keeps EXPERIMENT_REGISTER.md and the site current. It polls the remote for all of them.
resource_types:
  - name: screentest
    type: registry-image
    check_every: 24h
    source: &image {repository: ((image_repository)), tag: ((image_tag))}

resources:
  - name: image
    type: registry-image
    icon: docker
    check_every: 24h
    source: *image
  - name: main
    type: git
    icon: git
    source:
      uri: ((repository))
      branch: ((main_branch))
      private_key: ((git_private_key))
      paths: [branch-pipeline-template.yml, pipelines, tasks]
      git_config:
        - name: core.sshCommand  # The git resource has no setting for this, and takes any host's word.
          value: >-
            test -z "((host_key))" || set -- -oStrictHostKeyChecking=yes -oHostKeyAlias=lab
            -oKnownHostsCommand="/bin/echo lab ((host_key))" "$@"; ssh
  - name: branches
    type: screentest
    icon: source-branch
    check_every: 1m  # It is the clock of the retries too, so a webhook must not slow it.
    webhook_token: ((webhook_token))
    source:
      kind: branches
      repository: ((repository))
      private_key: ((git_private_key))
      host_key: ((host_key))
      main_branch: ((main_branch))
      pattern: ((branch_pattern))
      notify: ((notify_urls))
      watch: true
  - name: results
    type: screentest
    icon: database
    webhook_token: ((webhook_token))
    source:
      kind: results
      repository: ((repository))
      private_key: ((git_private_key))
      host_key: ((host_key))
      watch: true
  - name: message
    type: screentest
    icon: bell
    source: {kind: message, notify: ((notify_urls))}

jobs:
  # Concourse archives each instance that a successful build of this job did not set. So nothing here may hide a
  # failure: no `try`.
  - name: set-branch-pipelines
    serial: true
    build_log_retention: &recent {builds: 200}
    plan:
      - in_parallel:
          - {get: image}
          - {get: main, trigger: true, params: {depth: 1, disable_git_lfs: true}}
          - {get: branches, trigger: true}
        attempts: 3
      - {task: lint, image: image, file: main/tasks/lint.yml}
      - {load_var: instances, file: branches/instances.json, reveal: true}
      - across:
          - {var: instance, values: ((.:instances)), max_in_flight: 4}
        set_pipeline: experiments
        file: main/branch-pipeline-template.yml
        var_files: [main/pipelines/vars.yml]
        instance_vars: {branch: ((.:instance.branch))}
        vars:
          revision: ((.:instance.revision))
          main_revision: ((.:instance.main_revision))
          news: ((.:instance.news))
          retry: ((.:instance.retry))
    on_failure: &tell
      put: message
      inputs: []
      no_get: true
      timeout: 2m
    on_error: *tell

  - name: register
    serial: true
    build_log_retention: *recent
    plan:
      - in_parallel:
          - {get: image}
          - {get: main, trigger: true, params: {depth: 1, disable_git_lfs: true}}
          - {get: branches, trigger: true}
          - {get: results, trigger: true}
        attempts: 3
      - task: register
        image: image
        file: main/tasks/register.yml
        timeout: 10m
        attempts: 3
        params: &lab
          SCREENTEST_REPOSITORY: ((repository))
          SCREENTEST_GIT_KEY: ((git_private_key))
          SCREENTEST_HOST_KEY: ((host_key))
          SCREENTEST_MAIN_BRANCH: ((main_branch))
          SCREENTEST_NOTIFY: ((notify_urls))
          SCREENTEST_SITE_URL: ((site_url))
    on_failure: *tell
    on_error: *tell

  - name: site
    serial: true
    build_log_retention: *recent
    plan:
      - in_parallel:
          - {get: image}
          - {get: main, passed: [register], params: {depth: 1, disable_git_lfs: true}}
          - {get: branches, passed: [register], trigger: true}
          - {get: results, passed: [register], trigger: true}
        attempts: 3
      - {task: site, image: image, file: main/tasks/site.yml, timeout: 30m, attempts: 3, params: *lab}
    on_failure: *tell
    on_error: *tell
