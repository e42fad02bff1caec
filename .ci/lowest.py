"""Prints a pip constraint for each dependency, which pins it to the lowest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = [needs for extra, needs in project["optional-dependencies"].items() if extra not in ("test", "dev")]
for requirement in (each for needs in (project["dependencies"], *extras) for each in needs):
    name, lowest = re.match(r"([\w-]+)[^>]*>=([\d.]+)", requirement).groups()
    print(f"{name}=={lowest}")
