"""An export opens anywhere, and tells nothing of the lab's keys or folders."""

import re
import shutil
from pathlib import PureWindowsPath
from urllib.parse import unquote
from zipfile import ZipFile

from tests.support.graphs import patched, scene

NODE_KEY, IMMICH_KEY = "sk-FAKE0123456789abcdef", "immich-key-0123456789"


def contents(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def dead_links(files):
    for name in (name for name in files if name.endswith(("report.html", "report.md"))):
        links = re.findall(r"""["(]((?:clips|originals|pops|stills|charts|graphs)/[^"()#\\]+)""", files[name].decode())
        assert links
        yield from (link for link in links if f"{name.partition('/')[0]}/{unquote(link)}" not in files)


def test_the_zip_is_whole_after_a_prune_and_holds_no_secret_or_local_path(lab, host):
    name = "con.雪 & more"
    prose = f"See {lab.folder}/notes.txt and C:\\Users\\someone\\clip.mp4, with {IMMICH_KEY}."
    lab.experiment(name=name, prose=prose, baseline=scene(), keyed=patched("Act", action="none", api_key=NODE_KEY))
    lab("run", name, "--host", host.url)
    lab("prune", "--yes")
    found = lab("export", name, "--json", env={"IMMICH_API_KEY": IMMICH_KEY}).json
    files = contents(found["zip"])
    assert found["page"] in files
    assert (list(dead_links(files)), found["left_out"]) == ([], {})
    assert sum("/clips/" in each for each in files) == 3
    everything = b"".join(files.values())
    assert [text for text in (NODE_KEY, IMMICH_KEY, str(lab.folder), "someone") if text.encode() in everything] == []
    parts = {part for each in files for part in each.split("/")}
    assert [p for p in parts if PureWindowsPath(p).is_reserved() or re.search(r'[<>:"\\|?*]|[ .]$', p)] == []
    assert [path.name for path in lab.folder.glob(".screentest-*")] == []


def test_a_name_gives_the_stored_report_and_only_an_earlier_export_is_replaced(lab, host):
    lab.experiment(baseline=scene(), sparse=patched())
    assert "no experiment named trial" in lab("export", "trial", status=2).err
    lab("render", "trial", "--host", host.url)
    lab("export", "trial")
    assert any(name.endswith(".mp4") for name in contents(lab.folder / "trial-report.zip"))
    shutil.rmtree(lab.folder / "trial")
    assert "as it was last written" in lab("export", "trial", "--no-clips").err
    files = contents(lab.folder / "trial-report.zip")
    assert [name for name in files if name.endswith(".mp4")] == []
    assert b"](clips/" not in files["trial-report/report.md"]
    assert b'href="clips/' not in files["trial-report/report.html"]
    mine = lab.write("mine.zip", b"mine")
    assert "not replaced" in lab("export", "trial", "--out", mine, status=2).err
    assert mine.read_bytes() == b"mine"
