# Set this with `screentest pipeline set`. It makes one instance of branch-pipeline-template.yml for each experiment
# branch, and keeps EXPERIMENT_REGISTER.md current.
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
    source:
      uri: ((repository))
      branch: ((main_branch))
      private_key: ((git_private_key))
      paths: [branch-pipeline-template.yml, pipelines, tasks]
  - name: branches
    type: screentest
    icon: source-branch
    source:
      kind: branches
      repository: ((repository))
      private_key: ((git_private_key))
      main_branch: ((main_branch))
      pattern: ((branch_pattern))
  - name: results
    type: screentest
    icon: database
    source:
      kind: results
      repository: ((repository))
      private_key: ((git_private_key))

jobs:
  # Concourse archives each instance that a successful build of this job did not set. So nothing here may hide a
  # failure: no `try`.
  - name: set-branch-pipelines
    serial: true
    plan:
      - in_parallel:
          - {get: image}
          - {get: main, trigger: true, params: {depth: 1}}
          - {get: branches, trigger: true}
        attempts: 3
      - {task: lint, image: image, file: main/tasks/lint.yml}
      - {load_var: branches, file: branches/branches.json, reveal: true}
      - across:
          - {var: branch, values: ((.:branches))}
        set_pipeline: experiments
        file: main/branch-pipeline-template.yml
        var_files: [main/pipelines/vars.yml]
        instance_vars: {branch: ((.:branch))}

  - name: register
    serial: true
    plan:
      - in_parallel:
          - {get: image}
          - {get: main, params: {depth: 1}}
          - {get: branches, trigger: true}
          - {get: results, trigger: true}
        attempts: 3
      - task: register
        image: image
        file: main/tasks/register.yml
        timeout: 10m
        params:
          SCREENTEST_REPOSITORY: ((repository))
          SCREENTEST_GIT_KEY: ((git_private_key))
          SCREENTEST_MAIN_BRANCH: ((main_branch))
