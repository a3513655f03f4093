# The settings of both pipelines. Anyone who can view them can read these, so none may be a secret.
format: 1
repository: git@example.org:lab/experiments.git
main_branch: main
# Branches with an experiment of their own get an instance, if their whole name matches this.
branch_pattern: ".*"
image_repository: example.org/lab/screentest
image_tag: latest
# As the workers reach Immich, and as people do, if that differs.
immich_url: http://immich.example.org:2283
immich_public_url: ""
# The vars that the credential manager supplies when a step runs. `screentest pipeline lint` allows no others.
secrets: [git_private_key, immich_api_key]
