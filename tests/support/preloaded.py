"""What every command would load or compile for itself, done once in the process that they are forked from."""

import gc
import os
import pkgutil
from importlib import import_module

from PIL import Image

import screentest
from screentest.report.write import TEMPLATES

_LEFT_OUT = ("screentest.__main__", "screentest.measure.meters.adherence.detector")
_OWN = [each.name for each in pkgutil.walk_packages(screentest.__path__, "screentest.") if each.name not in _LEFT_OUT]
for name in (*_OWN, "tests.support.forked", "rich.console", "rich.table"):
    import_module(name)
for name in TEMPLATES.list_templates():
    TEMPLATES.get_template(name)
Image.init()
os.fsync = lambda descriptor: None  # No test cuts the power.
gc.freeze()  # A collection in a child would otherwise copy every page.
