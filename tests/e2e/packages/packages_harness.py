"""The packages of sdk/, as `make packages-installed` has built and installed them."""
import shutil
from pathlib import Path

from real_agents import NODE_MODULES

ROOT = Path(__file__).resolve().parents[3]
EXAMPLES = ROOT / "docs/examples"
INSTALLED = ROOT / "packages"


def application(test, *others):
    """Gives a folder whose programs can import the packages, and these others from npm."""
    if not INSTALLED.exists():
        test.skipTest("the packages are not built; `make test` builds them")
    folder = test.scratch / "application"
    shutil.copytree(INSTALLED / "node_modules", folder / "node_modules")
    shutil.copytree(INSTALLED / "python", folder, dirs_exist_ok=True)
    for name in others:
        (folder / "node_modules" / name).symlink_to(NODE_MODULES / name)
    return folder


def command_for(program):
    return ("python3" if str(program).endswith(".py") else "node"), program
