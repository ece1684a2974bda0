"""Maturin's build backend, which also puts the GStreamer and CUDA libraries in the package."""

import argparse
import json
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin
from maturin import build_sdist, get_requires_for_build_wheel, prepare_metadata_for_build_wheel

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_wheel",
]

Settings = Mapping[str, Any] | None


def _add_plug_ins(settings: Settings) -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--profile", default="release")
    parser.add_argument("--target")
    chosen, _ = parser.parse_known_args(maturin.get_maturin_pep517_args(settings))
    command = ["cargo", "build", "--locked", "--message-format=json-render-diagnostics"]
    command += ["--package=lateframe-cuda", "--package=lateframe-gstreamer"]
    command += [f"--{name}={value}" for name, value in vars(chosen).items() if value]
    folder = Path("python/lateframe/plug_ins")
    folder.mkdir(exist_ok=True)
    for message in map(json.loads, subprocess.check_output(command).splitlines()):
        if message["reason"] == "compiler-artifact" and "cdylib" in message["target"]["kind"]:
            shutil.copy(message["filenames"][0], folder)


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    _add_plug_ins(config_settings)
    return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    _add_plug_ins(config_settings)
    return str(maturin.build_editable(wheel_directory, config_settings, metadata_directory))
