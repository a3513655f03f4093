# screentest lab files, version 2
# Concourse, with one worker, and PostgreSQL from their official images. `screentest lab up` writes
# deploy/concourse/.env and starts them. By hand, that file holds:
#   DB_PASSWORD=...         `openssl rand -hex 16` makes one
#   ADMIN_PASSWORD=...      of the user admin; no commas
#   GIT_KEY_BASE64=...      `base64 < KEY | tr -d '\n'`, of an SSH key with no passphrase that may push to the repository
# <immich>
#   IMMICH_API_KEY=...
# </immich>
#   WEBHOOK_TOKEN=...       optional; letters and digits
#   NOTIFY_URLS_BASE64=...  optional; Apprise URLs, one a line, encoded like the key
# then run `docker compose up -d` here, and `fly -t lab login -c http://localhost:8080 -u admin`.
name: screentest-concourse
# <immich>
x-required: ${IMMICH_API_KEY:?set IMMICH_API_KEY in deploy/concourse/.env}
# </immich>

services:
  concourse:
    image: concourse/concourse:${CONCOURSE_VERSION:-8.2.5}
    command: quickstart
    privileged: true  # its worker runs containers
    cgroup: host
    environment:
      CONCOURSE_EXTERNAL_URL: ${CONCOURSE_URL:-http://localhost:8080}
      CONCOURSE_POSTGRES_HOST: postgres
      CONCOURSE_POSTGRES_DATABASE: concourse
      CONCOURSE_POSTGRES_USER: concourse
      CONCOURSE_POSTGRES_PASSWORD: ${DB_PASSWORD:?set DB_PASSWORD in deploy/concourse/.env}
      CONCOURSE_ADD_LOCAL_USER: admin:${ADMIN_PASSWORD:?set ADMIN_PASSWORD in deploy/concourse/.env}
      CONCOURSE_MAIN_TEAM_LOCAL_USER: admin
      # A credential manager that needs no other service. Concourse splits this at commas and reads each value as YAML,
      # which would fold a key's lines into one: hence base64.
      CONCOURSE_DUMMY_CREDS_VAR: "\
        main/immich_api_key='${IMMICH_API_KEY:-}',\
        main/webhook_token='${WEBHOOK_TOKEN:-}',\
        main/notify_urls=!!binary '${NOTIFY_URLS_BASE64:-}',\
        main/git_private_key=!!binary ${GIT_KEY_BASE64:?set GIT_KEY_BASE64 in deploy/concourse/.env}"
      # A push passes through each of these several times on its way to a verdict. The default is 10s.
      CONCOURSE_COMPONENT_RUNNER_INTERVAL: 2s
      CONCOURSE_LIDAR_SCANNER_INTERVAL: 2s
      CONCOURSE_BUILD_TRACKER_INTERVAL: 2s
      CONCOURSE_MAX_CHECKS_PER_SECOND: "4"  # By default, a new instance's checks would start a second apart.
      CONCOURSE_WORKER_RUNTIME: containerd
      CONCOURSE_WORKER_BAGGAGECLAIM_DRIVER: overlay
      CONCOURSE_WORKER_CONTAINERD_DNS_PROXY_ENABLE: "true"  # so that steps resolve the lab's own names
      CONCOURSE_WORKER_EPHEMERAL: "true"  # a recreated container is a new worker, and the old one must not linger
    ports: ["${CONCOURSE_LISTEN:-127.0.0.1}:8080:8080"]
    depends_on:
      postgres: {condition: service_healthy}
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_DB: concourse
      POSTGRES_USER: concourse
      POSTGRES_PASSWORD: ${DB_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=concourse]
      interval: 3s
      retries: 20
    volumes: [database:/var/lib/postgresql/data]
    restart: unless-stopped

volumes:
  database:
