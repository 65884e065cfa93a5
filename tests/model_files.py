"""Small URDF and MJCF files, made up for the tests."""

import itertools

import numpy as np
from scipy.spatial import ConvexHull

# name, type, xyz, rpy, axis
AXES = (
    ("Waist", "revolute", (0.02, 0, 0.12), (0, 0, 0.3), (0, 0, 1)),
    ("shoulder", "revolute", (0, 0.03, 0.1), (0, 0, 0), (0, 1, 0)),
    ("elbow", "revolute", (0, 0, 0.3), (0.2, 0.4, -0.3), (0, 0.96, 0.28)),
    ("wrist", "continuous", (0, 0, 0.25), (0, 0, 0), (0, -1, 0)),
)


def words(numbers):
    return " ".join(map(str, numbers))


def link(name, shape="", at=(0, 0, 0), mass=0.5, moments=(2e-3, 2e-3, 1e-3), more=""):
    origin, (xx, yy, zz) = f'<origin xyz="{words(at)}"/>', moments
    inertial = f'<inertial>{origin}<mass value="{mass}"/><inertia ixx="{xx}" iyy="{yy}" izz="{zz}"/></inertial>'
    collision = f"<collision>{origin}<geometry>{shape}</geometry></collision>" * bool(shape)
    return f'<link name="{name}">{inertial * bool(mass)}{collision}{more}</link>\n'


def joint(name, kind, parent, child, xyz=(0, 0, 0), rpy=(0, 0, 0), axis=(0, 0, 1), ends=(-2.2, 2.2), more=""):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{words(xyz)}" rpy="{words(rpy)}"/><axis xyz="{words(axis)}"/>'
        f'<limit lower="{ends[0]}" upper="{ends[1]}" effort="25" velocity="2"/>{more}</joint>\n'
    )


def robot(*parts):
    return f'<?xml version="1.0"?>\n<robot name="made_up">\n{"".join(parts)}</robot>\n'


def rod(length, radius=0.03):
    return f'<cylinder radius="{radius}" length="{length}"/>'


def visual(file):
    return f'<visual><geometry><mesh filename="{file}"/></geometry></visual>'


def wedge_stl():
    """As text, in mm: 60 × 80 × 250, narrower at the far end."""
    points = np.array(list(itertools.product((-30.0, 30), (-40, 40), (0, 250))))
    points[points[:, 2] > 0, :2] /= 2
    hull, lines = ConvexHull(points), ["solid wedge"]
    for corners, plane in zip(points[hull.simplices], hull.equations, strict=True):
        outwards = np.cross(corners[1] - corners[0], corners[2] - corners[0]) @ plane[:3] > 0
        vertices = (f"vertex {words(corner)}" for corner in corners[:: 1 if outwards else -1])
        lines += [f"facet normal {words(plane[:3])}", "outer loop", *vertices, "endloop", "endfacet"]
    return "\n".join([*lines, "endsolid wedge\n"])


def arm_urdf(forearm):
    """Its second finger mimics the first with a factor of -1 and an offset, and the first opens towards negative."""
    names, small = ("base", "turret", "upper", "fore", "hand"), {"mass": 0.03, "moments": (1e-5, 1e-5, 4e-6)}
    finger, mimic = '<box size="0.015 0.008 0.05"/>', '<mimic joint="left_slide" multiplier="-1" offset="0.004"/>'
    return robot(
        link("base", rod(0.1, 0.08), (0, 0, 0.05)),
        link("turret", '<sphere radius="0.06"/>'),
        link("upper", rod(0.3), (0, 0, 0.15)),
        link("fore", f'<mesh filename="{forearm}" scale="0.001 0.001 0.001"/>', more=visual("absent.dae")),
        link("hand", '<box size="0.04 0.1 0.04"/>', (0, 0, 0.03), 0.3),
        link("left", finger, (0, -0.004, 0.025), **small),
        link("right", finger, (0, 0, 0.025), **small),
        link("tcp", mass=0),
        *(joint(name, kind, *names[at : at + 2], *place) for at, (name, kind, *place) in reversed([*enumerate(AXES)])),
        joint("right_slide", "prismatic", "hand", "right", (0, 0, 0.05), axis=(0, 1, 0), ends=(-0.03, 0), more=mimic),
        joint("left_slide", "prismatic", "hand", "left", (0, 0, 0.05), axis=(0, 1, 0), ends=(-0.03, 0)),
        joint("to_tcp", "fixed", "hand", "tcp", (0, 0, 0.09)),
    )


def quadruped_urdf(knee_axis=1):
    """3.9 kg, with legs of 0.15 m and 0.17 m. The legs' names and order say nothing of where they are."""
    parts, light = [link("trunk", '<box size="0.3 0.1 0.06"/>', mass=2.7, moments=(4e-3, 0.02, 0.022))], {"mass": 0.1}
    light["moments"], knee = (2e-4, 2e-4, 2e-5), sorted((-2.7 * knee_axis, -0.5 * knee_axis))
    for leg, (x, y) in {"a": (-1, -1), "b": (1, 1), "c": (-1, 1), "d": (1, -1)}.items():
        parts += [
            link(f"{leg}_hip", **light),
            link(f"{leg}_thigh", at=(0, 0, -0.05), **light),
            link(f"{leg}_calf", at=(0, 0, -0.08), **light),
            link(f"{leg}_toe", '<sphere radius="0.015"/>', mass=0),
            joint(f"{leg}1", "revolute", "trunk", f"{leg}_hip", (0.14 * x, 0.04 * y, 0), axis=(1, 0, 0)),
            joint(f"{leg}2", "revolute", f"{leg}_hip", f"{leg}_thigh", (0, 0.06 * y, 0), axis=(0, 1, 0)),
            joint(
                f"{leg}3", "revolute", f"{leg}_thigh", f"{leg}_calf", (0, 0, -0.15), axis=(0, knee_axis, 0), ends=knee
            ),
            joint(f"{leg}4", "fixed", f"{leg}_calf", f"{leg}_toe", (0, 0, -0.17)),
        ]
    return robot(*parts)


ARM_MJCF = """<mujoco>
  <default><joint axis="0 1 0" range="-120 120"/><geom type="capsule" size="0.025"/></default>
  <worldbody>
    <body name="first" pos="0 0 0.2">
      <joint name="a" axis="0 0 1"/><geom fromto="0 0 0 0.3 0 0"/>
      <body name="flag" pos="0.1 0 0"><joint name="passive" damping="0.1"/><geom fromto="0 0 0 0 0 0.06"/></body>
      <body name="second" pos="0.35 0 0" euler="10 0 0">
        <joint name="b" pos="-0.05 0 0" ref="20"/><geom type="ellipsoid" size="0.1 0.03 0.02" pos="0.05 0 0"/>
        <body name="third" pos="0.15 0 0">
          <joint name="c" type="slide" axis="1 0 0" range="-0.05 0.1"/><geom fromto="0 0 0 0.1 0 0"/>
          <site name="nozzle" pos="0.12 0 0.01"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="c" kp="100" forcerange="-90 90"/>
    <motor joint="b" gear="4" ctrlrange="-3 3"/>
    <motor joint="a" ctrlrange="-50 50" forcerange="-17.12345 17.12345"/>
  </actuator>
</mujoco>
"""
"""The actuators are in another order than the joints, and state their limits in three ways."""
