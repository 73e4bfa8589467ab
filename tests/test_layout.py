import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib import metadata
from pathlib import Path

import pqdcore

# Each may import only from the lines above it.
LAYERS = [
    "errors",
    "_kernels stream",
    "_utils",
    "recording circuit event line",
    "incident",
    "io dsp",
    "survey measure features",
    "standards synth",
    "model trends",
    "learn detect",
    "diagnose",
    "report",
    "analysis",
    "cli",
    "__main__",
]


def test_imports_run_one_way():
    rank = {name: number for number, line in enumerate(LAYERS) for name in line.split()}
    root = Path(pqdcore.__file__).parent
    for path in set(root.rglob("*.py")) - {root / "__init__.py"}:
        own = path.relative_to(root).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pqdcore"):
                for name in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert name in (own, "__version__") or rank[name] < rank[own], f"{path} imports {name}"


def test_no_imports_run_in_a_circle():
    """Those inside functions, and those for type checkers, count too."""
    root = Path(pqdcore.__file__).parent
    names = {
        path: ".".join(path.relative_to(root.parent).with_suffix("").parts) for path in root.rglob("*.py")
    }
    modules = {name.removesuffix(".__init__"): path for path, name in names.items()}
    needs = {name: set() for name in modules}
    for name, path in modules.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                inner = f"{node.module}.{alias.name}"
                needs[name] |= {inner if inner in modules else node.module} & modules.keys() - {name}
    assert len(list(TopologicalSorter(needs).static_order())) == len(modules)


def test_analysis_imports_nothing_heavy():
    code = (
        "import sys, numpy as np, pqdcore, pqdcore.cli;"
        "pqdcore.analyze(np.sin(np.arange(6400) * np.pi / 64), fs=6400);"
        "print({'sklearn', 'scipy', 'rich', 'matplotlib', 'pywt', 'pandas', 'narwhals'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_no_requirement_names_the_package():
    """It is on no index, so an installer that looked for it would find a stranger's."""
    assert [one for one in metadata.requires("pqdcore") if one.lower().startswith("pqdcore")] == []


def test_the_version_is_the_packages():
    assert pqdcore.__version__ == metadata.version("pqdcore")
