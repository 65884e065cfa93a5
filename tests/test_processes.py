import subprocess

from handrail.formats.processes import module_command


def test_a_module_runs_with_its_arguments_and_imports_nothing_from_the_current_folder(tmp_path):
    (tmp_path / "argparse.py").write_text("raise SystemExit('a file of the user ran')")
    (tmp_path / "a b.json").write_text("[1]")
    done = subprocess.run([*module_command("json.tool"), "a b.json"], cwd=tmp_path, capture_output=True, check=True)
    assert done.stdout.split() == [b"[", b"1", b"]"]
