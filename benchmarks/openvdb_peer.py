"""Running code beside OpenVDB, which lives in another environment: `BROADLEAF_OPENVDB`, or the one that `.ci/run` makes."""

import os
import pathlib
import pickle
import subprocess
import textwrap
from typing import Any

PREFIX = pathlib.Path(
    os.environ.get("BROADLEAF_OPENVDB", pathlib.Path(__file__).parents[1] / "target/openvdb")
)

_START = (
    "import pickle, sys, time, numpy as np, openvdb as vdb\nglobals().update(pickle.load(sys.stdin.buffer))\n"
)
_END = "\npickle.dump(globals().get('result'), sys.stdout.buffer)"


def is_installed() -> bool:
    return (PREFIX / "bin/python").exists()


def run(code: str, **values: Any) -> Any:
    """The code sees `vdb`, `np`, `time` and the values, and leaves its answer in `result`. It must print no warning."""
    command = [str(PREFIX / "bin/python"), "-I", "-c", _START + textwrap.dedent(code) + _END]
    done = subprocess.run(command, input=pickle.dumps(values), capture_output=True, check=False)
    if done.returncode or done.stderr:
        raise RuntimeError(done.stderr.decode())
    return pickle.loads(done.stdout)
