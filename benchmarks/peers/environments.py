"""One virtual environment for each peer, made on first use."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build" / "peers"
# The peers get our own release of PyTorch, so that no ratio is owed to a newer one.
_TORCH = f"torch=={version('torch').partition('+')[0]}"
_READER = ["pandas", "pyarrow"]
REQUIREMENTS = {
    # RecBole 1.2.1 uses names that NumPy 2 and SciPy 1.13 removed, and its Ray needs pkg_resources.
    "recbole": ["recbole==1.2.1", _TORCH, "numpy<2", "scipy<1.13", "pandas<3", "pyarrow<21", "setuptools<81"],
    "implicit": ["implicit==0.7.3", *_READER],
    "cornac": ["cornac==3.0.1", *_READER],
    "pyg": ["torch-geometric==2.8.1", _TORCH, "scipy", *_READER],
}


def python(library: str) -> Path:
    """The interpreter that has this library."""
    if library == "egcf":
        return Path(sys.executable)
    folder, wanted = BUILD / library, "\n".join(REQUIREMENTS[library])
    program, installed = folder / "bin" / "python", folder / "requirements.txt"
    if not installed.exists() or installed.read_text() != wanted:
        print(f"Installing {library} in {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", folder], check=True)
        pip = [sys.executable, "-m", "pip", "--python", program]
        subprocess.run([*pip, "install", "--quiet", "--no-compile", *REQUIREMENTS[library]], check=True)
        installed.write_text(wanted)
    return program
