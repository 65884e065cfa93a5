"""For colcon, which builds Python packages only through setup.py. pip never runs this: it builds with hatchling.

Everything is read from pyproject.toml, so that the two install the same files and entry points.
"""

import sys
from pathlib import Path

from setuptools import Distribution, find_packages, setup

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


class DescribedHere(Distribution):
    """Keeps setuptools from reading pyproject.toml itself: the releases that ROS comes with reject its licence key."""

    def parse_config_files(self, filenames=None, ignore_option_errors=False):
        super().parse_config_files([], ignore_option_errors)


# With --symlink-install, colcon runs a link to this file in a folder that has no pyproject.toml.
pyproject = tomllib.loads(Path(__file__).resolve().with_name("pyproject.toml").read_text(encoding="utf-8"))
project, wheel = pyproject["project"], pyproject["tool"]["hatch"]["build"]["targets"]["wheel"]
groups = {"console_scripts": project["scripts"], **project["entry-points"]}


def placed(source, target):
    """A file keeps its name, since setuptools cannot change it."""
    if source.is_dir():
        return target, sorted(str(file) for file in source.iterdir() if file.is_file())
    return str(Path(target).parent), [str(source)]


setup(
    name=project["name"],
    version=project["version"],
    description=project["description"],
    license=project["license"],
    packages=find_packages(include=["handrail", "handrail.*"]),
    package_data={"": ["py.typed", "*.onnx", "*.margins.json", "*.xml", "templates/*"]},
    data_files=[placed(Path(source), target) for source, target in wheel["shared-data"].items()],
    entry_points={group: [f"{name} = {to}" for name, to in points.items()] for group, points in groups.items()},
    distclass=DescribedHere,
    zip_safe=False,
)
