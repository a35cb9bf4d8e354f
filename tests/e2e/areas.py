"""Each folder here is an area of the product. Importing this lets modules import by bare name."""
import sys
from pathlib import Path

FOLDERS = {path.parent.name: path.parent for path in sorted(Path(__file__).parent.glob("*/*.py"))}
sys.path += map(str, FOLDERS.values())


def modules(area):
    return sorted(path.stem for path in FOLDERS[area].glob("test_*.py"))
