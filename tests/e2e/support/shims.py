"""Small libraries that are preloaded into the programs under test, and steered through a file."""
import mmap
import tempfile
from pathlib import Path


def preload(test, source, variable, count):
    """Builds a shim. Gives the environment that loads it, and the `count` integers that it maps."""
    directory = Path(tempfile.mkdtemp(prefix="shim-", dir=test.scratch))
    library, control = directory / "shim.so", directory / "control"
    test.execute("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library,
                 Path(__file__).with_name(source))
    control.write_bytes(bytes(count * 8))
    with control.open("r+b") as file:
        integers = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
    # ASan would otherwise insist on being the first library.
    sanitizer = test.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    return {"LD_PRELOAD": str(library), variable: str(control), "ASAN_OPTIONS": sanitizer}, integers
