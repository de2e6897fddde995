"""The names of a MuJoCo model's elements, and a digest of all in it that affects its motion."""

import hashlib

import mujoco
import numpy as np

from flyloop.ports import NameOrNumber, digest, unknown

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
    buffer = np.zeros(mujoco.mj_sizeModel(model), np.uint8)
    mujoco.mj_saveModel(model, None, buffer)
    return buffer.tobytes()


def whole_digest(model: mujoco.MjModel) -> str:
    return hashlib.sha256(model_bytes(model)).hexdigest()


def physical_digest(model: mujoco.MjModel) -> str:
    """A digest of `model` without its lights, colours and textures, and without cameras that no sensor uses."""
    camera = int(mujoco.mjtObj.mjOBJ_CAMERA)
    has_seeing_sensor = camera in model.sensor_objtype or camera in model.sensor_reftype
    skipped = _LOOKS_START if has_seeing_sensor else (*_LOOKS_START, "cam_")
    names = [name for name in dir(model) if not name.startswith(skipped) and not name.endswith(_LOOKS_END)]
    arrays = {name: array for name in names if isinstance(array := getattr(model, name), np.ndarray)}
    options = {f"option {name}": getattr(model.opt, name) for name in dir(model.opt) if not name.startswith("_")}
    # Rays pass through what is wholly transparent.
    opacity = np.r_[model.geom_rgba[:, 3]]
    has_material = model.geom_matid >= 0
    opacity[has_material] = model.mat_rgba[model.geom_matid[has_material], 3]
    labels = {f"{kind} names": np.array(names_of(model, kind), str) for kind in _KINDS}
    return digest(arrays | options | labels | {"transparent": opacity == 0, "mean inertia": model.stat.meaninertia})
