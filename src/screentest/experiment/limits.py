"""Bounds on what an experiment may hold, far above real use. Past them, input is refused at once."""

MAX_WORKFLOW_BYTES = 32 * 2**20
MAX_PROSE_BYTES = 2**20
MAX_NESTING = 64
MAX_NODES = 2_000
MAX_RENDERS = 10_000
MAX_PROMPT_FILE_BYTES = 4 * 2**20
MAX_PROMPTS = 2_000
MAX_PROMPT_CHARACTERS = 20_000
MAX_SCENE_NAME = 64
