"""What keeps a model from compiling: each fault is reported, and then mended or taken out of the way."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from handrail.formats.files import MEGABYTE
from handrail.sim.models.assets import find_file
from handrail.sim.models.findings import NOTE, REPAIRED, STOPS, Findings

MESH_LIMIT, READABLE = 64 * MEGABYTE, (".stl", ".obj", ".msh")
LEAST_MASS, LEAST_GYRATION, MOST_GYRATION = 0.01, 0.01, 2.0
"""kg for a moving link that has none; m for one with no inertia; m past which an inertia is surely a placeholder."""
_VERTEX = re.compile(rb"vertex\s+(\S+)\s+(\S+)\s+(\S+)")


def name_everything(spec: Any, findings: Findings) -> None:
    for number, body in enumerate(spec.bodies):
        body.name = body.name or f"link_{number}"
        for place, joint in enumerate(body.joints, 1):
            if not joint.name and joint.type != mujoco.mjtJoint.mjJNT_FREE:
                joint.name = f"{body.name}_joint{place}"
                findings.add(REPAIRED, f"link {body.name}", f"a joint has no name, and is called {joint.name}")


def mend_inertias(spec: Any, findings: Findings) -> None:
    for body in spec.bodies[1:]:
        place = f"link {body.name}"
        if body.mass < 0:
            findings.add(STOPS, place, f"its mass is {body.mass:g} kg")
            body.mass = LEAST_MASS
        if body.joints and not _has_mass(body):
            findings.add(REPAIRED, place, f"it moves, but has no mass. It gets {LEAST_MASS} kg")
            body.explicitinertial, body.mass, body.ipos = True, LEAST_MASS, np.nan_to_num(body.ipos)
            body.fullinertia, body.inertia = [np.nan] * 6, [LEAST_MASS * LEAST_GYRATION**2] * 3
        if not body.explicitinertial:
            continue
        moments = np.array(body.inertia)
        if not np.isnan(body.fullinertia[0]):
            moments, axes = np.linalg.eigh(np.array(body.fullinertia)[[[0, 3, 4], [3, 1, 5], [4, 5, 2]]])
            mujoco.mju_mat2Quat(body.iquat, (axes * np.linalg.det(axes)).ravel())
            body.fullinertia = [np.nan] * 6
        possible = np.where(moments > 1e-14, moments, max(body.mass * LEAST_GYRATION**2, 1e-14))
        # No moment exceeds the sum of the other two. Raising those errs towards a link that is harder to turn.
        possible += (possible < possible.max()) * max(0.0, possible.max() * (1 + 1e-9) - possible.sum() / 2)
        if body.mass > 1e-6 and not np.allclose(possible, moments, rtol=0, atol=1e-3 * abs(moments).max()):
            was, now = (", ".join(f"{moment:.3g}" for moment in each) for each in (moments, possible))
            findings.add(REPAIRED, place, f"impossible inertia, with principal moments {was}. They become {now}")
        elif body.mass > 1e-6 and (gyration := np.sqrt(possible.max() / body.mass)) > MOST_GYRATION:
            findings.add(NOTE, place, f"its inertia is that of a mass spread {gyration:.1f} m wide. Check its units")
        body.inertia = possible


def _has_mass(body: Any) -> bool:
    shapes = any(geom.density > 0 if np.isnan(geom.mass) else geom.mass > 0 for geom in body.geoms)
    own = body.mass > 1e-6 if body.explicitinertial else shapes
    return own or any(_has_mass(child) for child in body.bodies if not child.joints)


def find_files(spec: Any, written: Mapping[str, str], folder: Path, findings: Findings) -> None:
    """`written` has each mesh's file as the model spells it. MuJoCo takes `package://` for a path, and tidies it."""
    for mesh in [mesh for mesh in spec.meshes if mesh.file]:
        name = written.get(mesh.name, mesh.file)
        if fault := _locate(mesh, name, folder):
            _leave_out(spec, mesh, f"{name} {fault}", findings)
    for texture in [texture for texture in spec.textures if texture.file and not find_file(texture.file, [folder])]:
        findings.add(REPAIRED, "", f"the texture {texture.file} is absent. Plain grey stands in")
        texture.file, texture.builtin, texture.width, texture.height = "", mujoco.mjtBuiltin.mjBUILTIN_FLAT, 1, 1
        texture.gridsize = (1, 1)


def try_meshes(spec: Any, written: Mapping[str, str], findings: Findings) -> None:
    """Compiles each one alone, which finds all that are damaged, but takes time."""
    for mesh in [mesh for mesh in spec.meshes if written.get(mesh.name)]:
        name = written[mesh.name]
        if fault := _trial(mesh):
            _leave_out(spec, mesh, f"{name} {fault}", findings)


def _leave_out(spec: Any, mesh: Any, fault: str, findings: Findings) -> None:
    for geom in [geom for geom in spec.geoms if geom.meshname == mesh.name]:
        if geom.contype or geom.conaffinity:
            findings.add(STOPS, f"link {geom.parent.name}", f"the collision mesh {fault}")
        else:
            findings.add(REPAIRED, f"link {geom.parent.name}", f"the visual mesh {fault}. It is left out")
        spec.delete(geom)
    spec.delete(mesh)


def _locate(mesh: Any, name: str, folder: Path) -> str:
    """Points the mesh at a file that MuJoCo reads, or says why there is none."""
    stem, _, suffix = name.rpartition(".")
    # Makers often ship the same shape in two formats.
    names = [name] if f".{suffix.lower()}" in READABLE else [stem + end for end in (".stl", ".STL", ".obj")]
    if not (path := next(filter(None, (find_file(each, [folder]) for each in names)), None)):
        if find_file(name, [folder]):
            return "is neither STL nor OBJ, and has no such twin of the same name beside it"
        return "is absent" + " (is its workspace sourced?)" * name.startswith("package:")
    if path.stat().st_size > MESH_LIMIT:
        return f"is larger than the limit of {MESH_LIMIT // MEGABYTE} MB"
    mesh.file = str(path)
    try:
        # MuJoCo reads only binary STL, and CAD programs also write it as text.
        if path.suffix.lower() == ".stl" and (corners := _VERTEX.findall(path.read_bytes())):
            points, faces = np.unique(np.array(corners).astype(float), axis=0, return_inverse=True)
            mesh.file, mesh.uservert, mesh.userface = "", points.ravel(), faces.ravel()
    except (ValueError, OSError) as error:
        return f"cannot be read ({complaint(error)})"
    return ""


def _trial(mesh: Any) -> str:
    alone, shape = mujoco.MjSpec(), {"uservert": list(mesh.uservert), "userface": list(mesh.userface)}
    alone.add_mesh(name="trial", file=mesh.file, scale=mesh.scale, inertia=mesh.inertia, **shape)
    alone.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="trial")
    try:
        alone.compile()
    except ValueError as error:
        return f"cannot be read ({complaint(error)})"
    return ""


def complaint(error: Exception) -> str:
    """MuJoCo's message on one line. Its line numbers are of the gathered document, which the user never sees."""
    return " ".join(re.sub(r"^(XML )?Error: |,? line \d+|Element name 'trial'.*", "", str(error)).split())[:300]
