"""What the benchmarks share."""

import subprocess
import sys
from pathlib import Path

WORK = Path(__file__).resolve().parent.parent / "build" / "benchmarks"


def lookalikes(shared):
    """Return the folder of FRGC, UBIPr and UBIRIS look-alike trees, building it once."""
    trees = WORK / "lookalikes"
    if not (trees / "ubiris-truth.csv").exists():
        subprocess.run([sys.executable, shared / "tools" / "lookalikes.py", trees], check=True)
    return trees
