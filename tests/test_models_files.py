"""Model files as users have them: their faults, their meshes, and `handrail inspect` and `init`."""

import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from model_files import ARM_MJCF, arm_urdf, joint, link, quadruped_urdf, robot, rod, visual, wedge_stl

from handrail.formats.errors import UserError
from handrail.robots.robot_file import load_robot
from handrail.sim.models.assets import find_file
from handrail.sim.models.loading import load_spec, read_source

STICK = (link("base", rod(0.1)), link("stick", rod(0.1)), joint("pivot", "revolute", "base", "stick", (0, 0, 0.5)))


def written(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path.resolve()


def test_inspect_lists_every_fault_in_one_pass(handrail):
    written("torn.stl", bytes(90))
    written("shell.dae", "<COLLADA/>")
    extra = (
        link("lost", '<mesh filename="package://nowhere/lost.stl"/>'),
        link("torn", '<mesh filename="torn.stl"/>'),
        link("collada", '<mesh filename="shell.dae"/>'),
        link("pretty", more=visual("shell.dae")),
        link("flat", moments=(1e-3, 1e-3, 5e-3)),
        link("negative", mass=-1),
        link("typo", mass="O.5"),
        link("ghost", mass=0),
        link("wide", moments=(9, 9, 9), more="<sensor/>"),
    )
    names = ("lost", "torn", "collada", "pretty", "flat", "negative", "typo", "wide")
    mounts = [joint(f"to_{name}", "fixed", "trunk", name) for name in names]
    odd = joint("to_ghost", "revolute", "trunk", "ghost", ends=(1, 0), more="<safety_controller/>")
    more = "".join((*extra, *mounts, odd, joint("stray", "fixed", "trunc", "a_toe"), "<gazebo/><gazebo/>"))
    written("broken.xml", quadruped_urdf().replace("</robot>", more + "</robot>"))

    report = handrail.json("inspect", "broken.xml", status=1)
    assert (report["type"], report["format"], report["usable"], report["robot"]) == ("model", "URDF", False, None)
    for outcome, place, words in (
        ("stops", "link lost", "package://nowhere/lost.stl is absent"),
        ("stops", "link torn", "cannot be read"),
        ("stops", "link collada", "neither STL nor OBJ"),
        ("stops", "link negative", "-1 kg"),
        ("stops", "link typo", "'O.5'"),
        ("stops", "joint to_ghost", "lower below upper"),
        ("stops", "joint stray", "Did you mean 'trunk'"),
        ("repaired", "link pretty", "visual mesh"),
        ("repaired", "link flat", "impossible inertia"),
        ("repaired", "link ghost", "no mass"),
        ("repaired", "link trunk", "no floating base"),
        ("repaired", "", "no actuators"),
        ("note", "link wide", "units"),
        ("note", "link wide", "<sensor> is ignored"),
        ("note", "joint to_ghost", "<safety_controller> is ignored"),
        ("note", "", "<gazebo> is ignored, 2 times"),
    ):
        texts = [each["text"] for each in report["findings"] if (each["outcome"], each["place"]) == (outcome, place)]
        assert any(words in text for text in texts), (place, words, texts)
    out = handrail.run("inspect", "broken.xml")[1]
    assert out.index("stop it") < out.index("link torn") < out.index("repairs") < out.index("link flat")
    refusal = handrail.refusal("init", "broken.xml")
    assert "7 faults" in refusal and "link typo" in refusal and not Path("broken.yaml").exists()


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.urdf.xacro", robot('<xacro:property name="a" value="1"/>'), r"xacro \S+a.urdf.xacro -o \S+/a.urdf$"),
        ("a.urdf", robot(link("${prefix}base")), "a_expanded.urdf"),
        ("a.urdf", '<!DOCTYPE robot [<!ENTITY a "b">]><robot name="&a;"/>', "never expanded"),
        ("a.urdf", robot(*STICK)[:-30], "line 5: not valid XML"),
        ("a.urdf", "", "not valid XML"),
        ("a.urdf", robot(), "1 to 500 links"),
        ("a.urdf", robot(*STICK, link("adrift")), "base, adrift have no parent"),
        ("a.urdf", robot(*STICK, link("base")), "link base: the name is given twice"),
        ("a.urdf", robot(*STICK, joint("back", "fixed", "stick", "base")), "loop of joints"),
        ("a.urdf", robot(*STICK).replace("revolute", "planar"), "unknown type 'planar'"),
        ("a.urdf", robot(*STICK).replace("0 0 0.5", "0 0 nan"), "joint pivot: <origin> xyz must be 3 finite"),
        ("a.urdf", robot(*STICK).replace("</joint>", '<mimic joint="pivot"/></joint>'), "mimics itself"),
        ("a.urdf", robot(STICK[0]), "an arm has 1 to 32 joints"),
        ("a.xml", "<sdf/>", r"<robot> \(URDF\) or <mujoco>"),
        ("a.xml", '<mujoco><include file="a.xml"/></mujoco>', "included twice"),
        ("a.xml", '<mujoco><include file="b.xml"/></mujoco>', "include b.xml: there is no such file"),
        ("a.xml", "<mujoco><worldbody><bodi/></worldbody></mujoco>", "MuJoCo refuses it.*bodi"),
        ("a.yaml", "model: gone.urdf", "a.yaml: .*gone.urdf: cannot be read"),
        ("a.yaml", "model: scara.xml\nkind: quadrotor", "Valid: arm, quadruped"),
        ("a.yaml", "model: scara.xml\nkind: quadruped", "four legs of three hinges"),
        ("a.yaml", "model: scara.xml\ntool: nozle", "Did you mean 'nozzle'"),
        ("a.yaml", "model: scara.xml\ntool: flag", "joint passive: .*no actuator"),
        ("a.yaml", "model: scara.xml\njoints: {d: {speed: 1}}", "unknown joint 'd'.*Valid: a, all, b, c"),
        ("a.yaml", "model: scara.xml\njoints: fast", "joints: expected lines"),
        ("a.yaml", "model: scara.xml\ngripper: {joint: passive}", "must lie beyond the last joint"),
        ("a.yaml", "model: builtin:go2\nbody: {feet: [FR_calf, FL_calf, RL_calf, RR_calf]}", "FL_calf, FR_calf"),
    ],
)
def test_what_cannot_be_used_is_refused_with_its_cause(tmp_path, name, text, words):
    written(tmp_path / "scara.xml", ARM_MJCF)
    with pytest.raises(UserError, match=words) as refusal:
        load_robot(written(tmp_path / name, text))
    assert name in str(refusal.value)


def test_a_model_past_the_size_limit_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.urdf").open("wb") as file:
        file.truncate(17 << 20)
    with pytest.raises(UserError, match="limit of 16 MB"):
        load_robot(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_model_that_windows_saved_reads_the_same(tmp_path, encoding):
    text = robot("<!-- ${not} a macro -->", *STICK).replace("stick", "Stößel").replace("\n", "\r\n")
    model = load_spec(str(written(tmp_path / "a b.urdf", text.encode(encoding)))).compile()
    assert model.body("Stößel").pos.tolist() == [0, 0, 0.5]


def test_packages_are_found_above_the_model_and_where_ros_has_them(tmp_path, monkeypatch):
    start = written(tmp_path / "src/renamed/urdf/a.urdf", "").parent
    for variable, place in (("AMENT_PREFIX_PATH", "install"), ("ROS_PACKAGE_PATH", "catkin")):
        monkeypatch.setenv(variable, f"{tmp_path / 'empty'}:{tmp_path / place}")
    for package, folder in (("own", "src/renamed"), ("deep", "catkin/group/other")):
        written(tmp_path / folder / "package.xml", f"<package><name> {package} </name></package>")
    written(tmp_path / "install/share/own/meshes/a b.stl", "")
    places = {
        "own": "src/renamed",
        "beside": "src/beside",
        "built": "install/share/built",
        "deep": "catkin/group/other",
    }
    for package, folder in places.items():
        mesh = written(tmp_path / folder / "meshes/a b.stl", "")
        assert find_file(f"package://{package}/meshes/a b.stl", [start]) == mesh
        assert find_file(mesh.as_uri(), [start]) == mesh
    assert find_file("package://own/meshes/other.stl", [start]) is None


def test_meshes_load_from_a_package_and_from_an_included_files_folder(tmp_path):
    written(tmp_path / "parts/meshes/wedge.stl", wedge_stl())
    urdf = written(tmp_path / "parts/urdf/arm.urdf", arm_urdf("package://parts/meshes/wedge.dae"))
    assets = '<compiler meshdir="meshes"/><asset><mesh file="wedge.stl" scale=".001 .001 .001"/></asset>'
    body = '<worldbody><body><joint/><geom type="mesh" mesh="wedge"/></body></worldbody>'
    written(tmp_path / "parts/arm.xml", f"<mujoco>{assets}{body}</mujoco>")
    scene = written(tmp_path / "scene.xml", '<mujoco><include file="parts/arm.xml"/></mujoco>')
    for path in (urdf, scene):
        assert load_spec(str(path)).compile().mesh_vert.max(0).max() > 0.09
    assert read_source(str(scene)).model.joint(0).name == "link_1_joint1"


def test_a_repaired_inertia_is_possible_and_a_sound_one_keeps_its_axes(tmp_path):
    tilted = link("tilted", moments=(1e-3, 2e-3, 2.5e-3)).replace("<origin", '<origin rpy="0 0 1.57079632679"')
    parts = (link("flat", moments=(1e-3, 1e-3, 5e-3)), joint("a", "revolute", "base", "flat"))
    hinge = joint("b", "revolute", "base", "tilted", axis=(1, 0, 0))
    model = load_spec(str(written(tmp_path / "a.urdf", robot(STICK[0], *parts, tilted, hinge)))).compile()
    assert sorted(model.body("flat").inertia) == pytest.approx([2.5e-3, 2.5e-3, 5e-3])
    assert model.joint("b").M0 - model.joint("b").armature == pytest.approx(2e-3)


def test_init_writes_a_file_that_moves_with_its_model_and_loads_without_it(handrail, monkeypatch):
    written("shop/urdf/wedge.stl", wedge_stl())
    written("shop/urdf/arm.urdf", arm_urdf("wedge.stl"))
    written("shop/short.yaml", "model: urdf/arm.urdf\nsensors: [temperature]\njoints:\n  Waist: {speed: 0.7}\n")
    report = handrail.json("init", "shop/short.yaml", "--out", "shop/config/arm.yaml", "--driver", "ros2_control")
    assert any("table" in guess for guess in report["guesses"])
    text = Path("shop/config/arm.yaml").read_text()
    assert 'model: "../urdf/arm.urdf"' in text and f"# - {report['guesses'][0]}" in text

    Path("shop").rename("moved")
    shutil.rmtree("moved/urdf")
    monkeypatch.setitem(sys.modules, "mujoco", None)
    for name in [name for name in sys.modules if name.startswith("handrail.sim.models")]:
        monkeypatch.delitem(sys.modules, name)
    arm = load_robot("moved/config/arm.yaml")
    assert arm.model == str(Path("moved/urdf/arm.urdf").resolve())
    assert (arm.per_joint("speed").tolist(), arm.sensors) == ([0.7, 2, 2, 2], ("temperature",))
    assert handrail.json("inspect", "moved/config/arm.yaml")["drivers"].keys() == {"ros2_control"}
    assert "needs mujoco" in handrail.refusal("inspect", "moved/short.yaml")


def test_inspect_and_init_take_a_quadrupeds_urdf(handrail):
    written("dog.urdf", quadruped_urdf())
    report = handrail.json("inspect", "dog.urdf")
    assert (report["usable"], report["mass"], report["robot"]["kind"]) == (True, 3.9, "quadruped")
    assert handrail.json("init", "dog.urdf")["robot_file"] == "dog.yaml"
    assert handrail.json("inspect", "dog.yaml") == {"type": "robot", **report["robot"]}


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("joints: {all: {range: [-90, 90]}}", "in degrees"),
        ("joints: [{name: all, speed: 0.2}, {name: all, speed: 3}]", "all is named twice"),
    ],
)
def test_a_slip_that_would_loosen_a_limit_is_refused(tmp_path, lines, words):
    (tmp_path / "fore.stl").write_text(wedge_stl())
    written(tmp_path / "arm.urdf", arm_urdf("fore.stl"))
    with pytest.raises(UserError, match=words):
        load_robot(written(tmp_path / "arm.yaml", f"model: arm.urdf\n{lines}\n"))


def test_a_wrong_value_is_laid_at_the_file_that_holds_it_and_names_its_joint(tmp_path):
    def refusal(model, lines):
        written(tmp_path / "arm.urdf", model)
        with pytest.raises(UserError) as caught:
            load_robot(written(tmp_path / "arm.yaml", f"model: arm.urdf\n{lines}\n"))
        return str(caught.value).replace(f"{tmp_path.resolve()}/", "")

    model = robot(*STICK)
    assert refusal(model, "joints: {pivot: {range: [2, 1]}}").startswith("arm.yaml: joints.pivot: range must be")
    assert refusal(model, "joints: {all: {speed: -1}}").startswith("arm.yaml: joints.pivot: speed must be")
    assert refusal(model, "tool: hand").startswith("arm.yaml: tool: unknown link")
    in_degrees = re.sub(r'upper="[^"]*"', 'upper="90"', model)
    assert "arm.urdf: " in refusal(in_degrees, "joints: {pivot: {speed: 1}}")


def test_a_gripper_can_be_left_out_and_no_guessed_speed_is_above_the_stated_one(tmp_path):
    (tmp_path / "fore.stl").write_text(wedge_stl())
    model = written(tmp_path / "arm.urdf", re.sub(r'(effort|velocity)="[^"]*"', r'\1="1"', arm_urdf("fore.stl")))
    assert load_robot(model).gripper.joint
    arm = load_robot(written(tmp_path / "arm.yaml", 'model: arm.urdf\ngripper: ""\n'))
    assert (arm.gripper.joint, arm.per_joint("speed").max()) == ("", 1)


def test_legs_in_another_order_than_their_names_say_are_refused():
    go2 = load_robot("go2")
    with pytest.raises(UserError, match="their names say FR, FL, RL, RR"):
        replace(go2, joints=go2.joints[3:6] + go2.joints[:3] + go2.joints[6:])
