"""The size and date of model files. ComfyUI's own listing leaves out the kinds that packs add, such as GGUF."""

from contextlib import suppress
from pathlib import Path

from .recorder import Json


def list_models(folder: str) -> list[Json]:
    import folder_paths

    found = []
    is_known = folder in folder_paths.folder_names_and_paths and folder != "custom_nodes"
    for name in folder_paths.get_filename_list(folder) if is_known else ():
        with suppress(OSError):  # a broken link, or a file that went meanwhile
            state = Path(folder_paths.get_full_path_or_raise(folder, name)).stat()
            found.append({"name": name, "size": state.st_size, "modified": state.st_mtime})
    return found
