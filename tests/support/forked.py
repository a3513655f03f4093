"""The command's entry point in a process of its own, forked from one that has the libraries loaded already.

Importing them takes longer than most commands do. Tests of signals and of packaging start it from scratch.
"""

import io
import multiprocessing
import os
import sys
import tempfile

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["tests.support.preloaded"])


def run_main(arguments, folder, environment, out, err, request=None):
    """With a `request`, it is the Concourse resource."""
    from screentest.cli import main, resource

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None  # so that TMPDIR is read again
    for number, path in enumerate((out, err), start=1):
        os.dup2(os.open(path, os.O_WRONLY), number)
    sys.argv = ["screentest", *arguments]
    if request is not None:
        sys.stdin = io.TextIOWrapper(io.BytesIO(request.encode()))
    (main if request is None else resource).main()
