"""The names of a MuJoCo model's elements, and a digest of all in it that affects its motion."""

import hashlib

import mujoco
import numpy as np

from flyloop.ports import NameOrNumber, digest, unknown

# For each kind of element: MuJoCo's type, and the attribute of a model that counts them.
_KINDS = {
    "body": (mujoco.mjtObj.mjOBJ_BODY, "nbody"),
    "joint": (mujoco.mjtObj.mjOBJ_JOINT, "njnt"),
    "actuator": (mujoco.mjtObj.mjOBJ_ACTUATOR, "nactuator"),
    "sensor": (mujoco.mjtObj.mjOBJ_SENSOR, "nsensor"),
    "keyframe": (mujoco.mjtObj.mjOBJ_KEY, "nkey"),
}
# Arrays that only say how a model is drawn, or where its names and files are kept.
_LOOKS_START = ("_", "light_", "mat_", "tex_", "skin_", "name", "path", "text_")
_LOOKS_END = ("_rgba", "_matid", "_pathadr", "_texcoord", "_texcoordadr", "_texcoordnum", "_facetexcoord")
_ALPHA = 3  # the column of an RGBA colour


def names_of(model: mujoco.MjModel, kind: str) -> list[str]:
    """The name of each element of a `kind`, such as "joint". One that has none goes by its number, as `joint2`."""
    object_type, count = _KINDS[kind]
    given = [mujoco.mj_id2name(model, object_type, number) for number in range(getattr(model, count))]
    names = []
    for number, name in enumerate(given):
        if not name:
            name = f"{kind}{number}"
            while name in given:  # the model has used this name for another
                name += "_"
        names.append(name)
    return names


def number_of(element: NameOrNumber, choices: dict[str, int], what: str) -> int:
    """The number of an `element` that is given by name or by number. `what` names the `choices` in an error."""
    if isinstance(element, str) and element in choices:
        return choices[element]
    if str(element).isdecimal() and int(str(element)) in choices.values():
        return int(str(element))
    raise unknown(what, element, choices)


def model_bytes(model: mujoco.MjModel) -> bytes:
    """The `model` as the content of an MJB file."""
    buffer = np.zeros(mujoco.mj_sizeModel(model), np.uint8)
    mujoco.mj_saveModel(model, None, buffer)
    return buffer.tobytes()


def whole_digest(model: mujoco.MjModel) -> str:
    """A digest of all of `model`, as flyloop 0.1.0 stored it."""
    return hashlib.sha256(model_bytes(model)).hexdigest()


def physical_digest(model: mujoco.MjModel) -> str:
    """A digest of `model` without its lights, colours and textures, and without cameras that no sensor uses."""
    options = {f"option {name}": getattr(model.opt, name) for name in dir(model.opt) if not name.startswith("_")}
    labels = {f"{kind} names": np.array(names_of(model, kind), str) for kind in _KINDS}
    others = {"transparent": _is_transparent(model), "mean inertia": model.stat.meaninertia}
    return digest(_physical_arrays(model) | options | labels | others)


def _physical_arrays(model: mujoco.MjModel) -> dict[str, np.ndarray]:
    camera = int(mujoco.mjtObj.mjOBJ_CAMERA)
    has_seeing_sensor = camera in model.sensor_objtype or camera in model.sensor_reftype
    skipped = _LOOKS_START if has_seeing_sensor else (*_LOOKS_START, "cam_")
    names = [name for name in dir(model) if not name.startswith(skipped) and not name.endswith(_LOOKS_END)]
    members = {name: getattr(model, name) for name in names}
    return {name: member for name, member in members.items() if isinstance(member, np.ndarray)}


def _is_transparent(model: mujoco.MjModel) -> np.ndarray:
    """Whether each geom is wholly transparent. That is more than looks, since rays pass through those."""
    opacity = model.geom_rgba[:, _ALPHA].copy()
    has_material = model.geom_matid >= 0
    opacity[has_material] = model.mat_rgba[model.geom_matid[has_material], _ALPHA]
    return opacity == 0
