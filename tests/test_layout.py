"""The folders are the plugin boundary."""

import ast
from pathlib import Path

import pytest

import flyloop
from flyloop.fields import installed, load_plugin

ROOT = Path(__file__).parent.parent
PLUGINS = ("neural", "bodies", "encoders", "decoders")


def imports(folder):
    """(file, module, name) of each import, with relative ones resolved."""
    for file in (*(ROOT / folder).rglob("*.py"), *(ROOT / folder).rglob("*.pyi")):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((file, alias.name, None) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                package = file.relative_to(ROOT).parts[: -node.level] if node.level else ()
                assert package or not node.level, f"{file} reaches out of its folder"
                if folder == "flyloop" or not node.level:
                    yield from (
                        (file, ".".join(filter(None, (*package, node.module))), alias.name) for alias in node.names
                    )


@pytest.mark.parametrize("folder", PLUGINS)
def test_a_plugin_folder_imports_only_public_names(folder):
    own = [
        (file, module, name) for file, module, name in imports(folder) if module.split(".")[0] in ("flyloop", *PLUGINS)
    ]
    assert own
    assert [each for each in own if each[1] != "flyloop" or each[2] not in flyloop.__all__] == []


def test_the_core_imports_no_plugin_folder():
    reached = {f"{module}.{name}".removeprefix("flyloop.").split(".")[0] for _, module, name in imports("flyloop")}
    assert "errors" in reached
    assert reached.isdisjoint(PLUGINS)


@pytest.mark.parametrize("group", ["backends", "models", "bodies", "encoders", "decoders"])
def test_every_entry_point_loads(group):
    assert all(isinstance(load_plugin(installed(group), group, kind), type) for kind in installed(group))
    assert len(installed(group)) >= 2


def test_every_public_name_exists():
    assert all(getattr(flyloop, name) is not None for name in flyloop.__all__)
