"""Properties of the package as a whole."""

import ast
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import bayescnet as bcn
from bayescnet._parallel import kernel

ROOT = Path(bcn.__file__).parent
PUBLIC = ["pp", "tl", "get", "pl", "io", "datasets"]


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = [node.module.split(".")[0]] if node.module else [alias.name for alias in node.names]
            if node.level in (0, len(path.relative_to(ROOT).parts)):
                yield from ("." * bool(node.level) + name for name in names)


@pytest.mark.parametrize("part", sorted(path.name for path in ROOT.glob("_[a-z]*")))
def test_imports_point_from_the_public_layer_to_the_cores(part):
    forbidden = {*(f".{name}" for name in PUBLIC), "bayescnet", "matplotlib"}
    if part != "_data":
        forbidden |= {"._data", "anndata", "mudata", "muon", "scanpy"}
    for path in [ROOT / part] if part.endswith(".py") else (ROOT / part).rglob("*.py"):
        assert not forbidden & set(imported_names(path)), path


def test_importing_the_package_loads_nothing_slow():
    code = "import sys, bayescnet; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "matplotlib", "scanpy", "sklearn", "ot", "networkx"} & set(loaded)


@pytest.mark.parametrize("module", PUBLIC)
def test_every_public_function_has_an_example(module):
    package = getattr(bcn, module)
    assert [name for name in package.__all__ if ">>>" not in (getattr(package, name).__doc__ or "")] == []


def test_kernels_compile_where_numba_has_no_folder_for_its_cache():
    homeless = eval("lambda x: 2 * x")  # without a source file, numba fails as it does in a read-only install
    with pytest.raises(RuntimeError, match="no locator"):
        numba.njit(cache=True)(homeless)
    assert kernel(homeless)(21) == 42
