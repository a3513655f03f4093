# screentest lab files, version 2
# The settings of both pipelines. Anyone who can view them can read these, so none may be a secret.
format: 1
repository: git@example.org:lab/experiments.git
main_branch: main
# The remote's SSH key, as `ssh-ed25519 AAAA...`. While this is empty, any host is believed.
host_key: ""
# Branches with an experiment of their own get an instance, if their whole name matches this.
branch_pattern: ".*"
image_repository: example.org/lab/screentest
image_tag: latest
# <immich>
# As the workers reach Immich, and as people do, if that differs.
immich_url: http://immich.example.org:2283
immich_public_url: ""
# </immich>
# Where the branch screentest-site is served, for the links in messages.
site_url: ""
# These two are secrets. To use one, remove its line here and add its name to `secrets`.
webhook_token: ""
notify_urls: ""
# The vars that the credential manager supplies when a step runs. `screentest pipeline lint` allows no others.
secrets: [git_private_key, immich_api_key]
