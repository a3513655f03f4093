#!/bin/sh
# Restores the node packs from the persistent volume, then becomes the command that it is given.
# ComfyUI starts even if that fails: other work goes on, and the preflight refuses what needs the missing pack.
export COMFYUI_DIR="${COMFYUI_DIR:-$PWD}"
screentest host sync || echo "The node packs are not restored; the reason is above. Starting ComfyUI anyway." >&2
exec "$@"
