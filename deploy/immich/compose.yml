# Immich from its official images, without machine learning: an archive of test clips has no use for faces.
# See docs/immich.md.
name: screentest-immich

services:
  immich:
    image: ghcr.io/immich-app/immich-server:${IMMICH_VERSION:-v3.0.3}
    environment:
      DB_PASSWORD: ${DB_PASSWORD:?set DB_PASSWORD in deploy/immich/.env}
      DB_HOSTNAME: postgres
      REDIS_HOSTNAME: valkey
      IMMICH_MACHINE_LEARNING_ENABLED: "false"
    ports: ["${IMMICH_LISTEN:-127.0.0.1}:2283:2283"]
    volumes: [library:/data]
    depends_on: [postgres, valkey]
    restart: unless-stopped

  postgres:
    image: ghcr.io/immich-app/postgres:14-vectorchord0.4.3-pgvectors0.2.0
    environment:
      POSTGRES_DB: immich
      POSTGRES_USER: postgres
      POSTGRES_PASSWORD: ${DB_PASSWORD}
      POSTGRES_INITDB_ARGS: --data-checksums
    volumes: [database:/var/lib/postgresql/data]
    shm_size: 128mb
    restart: unless-stopped

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped

volumes:
  library:
  database:
