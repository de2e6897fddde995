"""Teaches Griffe, which reads the source for the API pages, what it cannot see by itself."""

import griffe

DATA_DECORATORS = ("description", "frozen", "define")
DATACLASS = griffe.ExprAttribute([griffe.ExprName("dataclasses"), griffe.ExprName("dataclass", parent="dataclasses")])
KEYWORDS_ONLY = griffe.ExprCall(DATACLASS, [griffe.ExprKeyword("kw_only", "True")])


class ApiNames(griffe.Extension):
    def on_class_instance(self, *, cls, **_):
        """The fields of a description or an attrs class are its arguments, as in a dataclass."""
        decorators = [decorator.callable_path.rpartition(".")[2] for decorator in cls.decorators]
        if set(decorators) & set(DATA_DECORATORS):
            stand_in = KEYWORDS_ONLY if "description" in decorators else DATACLASS
            cls.decorators.append(griffe.Decorator(stand_in, lineno=None, endlineno=None))

    def on_attribute_instance(self, *, attr, **_):
        """The default of an `attrs.field` is among the arguments of that call."""
        if isinstance(attr.value, griffe.ExprCall) and attr.value.canonical_path == "attrs.field":
            keywords = {keyword.name: keyword.value for keyword in attr.value.arguments}
            attr.value = f"{keywords['factory']}()" if "factory" in keywords else keywords.get("default")

    def on_module(self, *, mod, **_):
        """The names that a package lists in its `__init__.pyi` are public."""
        if mod.is_init_module and mod.filepath.with_suffix(".pyi").exists():
            mod.exports = [name for name, member in mod.members.items() if member.is_alias and not member.runtime]
