"""The command's entry point in a process of its own, forked from one that has the libraries loaded already.

Importing them takes longer than most commands do. Tests of signals and of packaging start it from scratch.
"""

import multiprocessing
import os
import sys

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload([f"screentest.{name}" for name in ("cli.main", "cli.documents", "stages.branch_plan")])


def run_main(arguments, folder, environment, out, err):
    from screentest.cli.main import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate((out, err), start=1):
        os.dup2(os.open(path, os.O_WRONLY), number)
    sys.argv = ["screentest", *arguments]
    main()
