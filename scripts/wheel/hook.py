"""The build hook that puts the C parts into a wheel.

The package's folder becomes an installation's prefix, with bin/, lib/ and include/ in it. `make
wheel` sets these; without them the wheel is for this machine, and uses its libraries:

    VRS_WHEEL_TOOLS  the conda-forge environment to build with, and to bundle libraries from
    VRS_WHEEL_BUILD  a build folder to keep
"""

import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, os.path.dirname(__file__))  # hatchling loads this file by its path
import bundle
import native


class Hook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        if version == "editable":  # it uses what `make` builds
            return
        build = Path(os.environ.get("VRS_WHEEL_BUILD") or Path(self.scratch.name, "build"))
        prefix, data = Path(self.scratch.name, "prefix"), Path(self.scratch.name, "data")
        tools = Path(folder) if (folder := os.environ.get("VRS_WHEEL_TOOLS")) else None
        native.install(Path(self.root), build, prefix, bundle.cmake_options(tools) if tools else [])
        launcher = Path(shutil.copy(build / "python/launcher", prefix))
        if tools:
            bundle.bundle(tools, prefix)

        (data / "scripts").mkdir(parents=True)
        for command in (prefix / "bin").iterdir():
            shutil.copy(launcher, data / "scripts" / command.name)
        launcher.unlink()
        shutil.rmtree(prefix / "share/doc")
        shutil.move(prefix / "share", data / "data/share")  # where man and the shells look

        build_data["force_include"] |= {
            str(prefix): "vramscope",
            str(data): f"vramscope-{self.metadata.version}.data",
        }
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{bundle.PLATFORM if tools else 'linux'}_{platform.machine()}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
