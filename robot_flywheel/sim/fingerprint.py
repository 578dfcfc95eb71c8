"""What a cell's physics is made from, wherever its files lie."""

import ast
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import mujoco

_NO_PHYSICS = {
    *("job", "failure_modes", "segment_names", "project_settings", "default_ranges", "hard_scenes"),
    *("onset", "segments", "expert", "pose", "follow", "pose_tolerance", "follow_ahead_s"),
    "logged_poses",
}
"""Members of a cell that do not change how a given scene responds to given commands."""


def model_parts(mjcf: Path) -> list[Path]:
    """The other files that a model is read from: includes, attached models, meshes and so on."""
    named = {Path(one).resolve() for one in mujoco.mju_getXMLDependencies(str(mjcf.resolve()))}
    parts = [one for one in named - {mjcf.resolve()} if one.is_file()]
    return sorted(parts, key=lambda one: os.path.relpath(one, mjcf.resolve().parent))


def code_of(classes: Sequence[type]) -> list[str]:
    """The files that define these cells, less their comments, docstrings and layout."""
    names = {one.__name__ for one in classes}
    files = (getattr(sys.modules.get(one.__module__), "__file__", None) for one in classes)
    return [_physical(Path(file), names) for file in dict.fromkeys(files) if file]


def _physical(file: Path, cells: set[str]) -> str:
    tree = ast.parse(file.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            is_cell = isinstance(node, ast.ClassDef) and node.name in cells
            node.body = [
                one
                for one in node.body
                if not (isinstance(one, ast.Expr) and isinstance(one.value, ast.Constant))
                and not (is_cell and _defines(one) in _NO_PHYSICS)
            ]
    return ast.unparse(tree)


def _defines(statement: ast.stmt) -> str | None:
    match statement:
        case (
            ast.FunctionDef(name=name)
            | ast.Assign(targets=[ast.Name(id=name)])
            | ast.AnnAssign(target=ast.Name(id=name))
        ):
            return name
    return None
