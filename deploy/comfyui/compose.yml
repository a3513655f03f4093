# A ComfyUI host whose node packs survive a recreated container. It needs NVIDIA's container toolkit, and the image
# that the Dockerfile beside this file builds. Write deploy/comfyui/.env:
#   MODELS=/path/to/models
#   COMFYUI_LISTEN=...    an address that the workers reach; ComfyUI has no login, so the default is this machine alone
# then run `docker compose up -d` here, and for each pack:
#   docker compose exec comfyui screentest host add GIT_URL && docker compose restart
name: screentest-comfyui

services:
  comfyui:
    image: ${COMFYUI_IMAGE:-screentest-comfyui}
    init: true
    ports: ["${COMFYUI_LISTEN:-127.0.0.1}:8188:8188"]
    volumes:
      - user:/opt/ComfyUI/user  # holds screentest/packs.toml and the cache, so custom_nodes needs no volume
      - input:/opt/ComfyUI/input
      - output:/opt/ComfyUI/output
      - ${MODELS:?set MODELS in deploy/comfyui/.env}:/opt/ComfyUI/models
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu, compute, utility]}  # utility brings nvidia-smi
    restart: unless-stopped

volumes:
  user:
  input:
  output:
