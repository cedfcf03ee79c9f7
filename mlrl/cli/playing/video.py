"""Records a video of an environment's first agent."""

import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from mlrl.core.errors import InputError, MlrlError
from mlrl.envs.base import Environment
from mlrl.utils.arguments import require_writable
from mlrl.utils.files import atomic_write, user_path

MAX_FRAMES = 600
_PICTURE_FORMATS = {".gif": "GIF", ".webp": "WEBP"}


class Video:
    """The first `MAX_FRAMES` decisions, in real time."""

    def __init__(self, path: Path) -> None:
        self._path = user_path(path)
        require_writable(self._path, "--video")
        self._suffix = path.suffix.lower()
        if self._suffix not in (*_PICTURE_FORMATS, ".mp4"):
            raise InputError(f"--video {path}: the name should end in .gif, .webp or .mp4.")
        if self._suffix == ".mp4" and not shutil.which("ffmpeg"):
            raise InputError(
                f"--video {path}: .mp4 needs ffmpeg on the PATH. Install it, or use .gif or .webp."
            )

    @contextmanager
    def recording(self, environment: Environment) -> Iterator[Callable[[], None]]:
        """Gives a function that takes one picture. The file is written at the end of the block."""
        frames: list[np.ndarray] = []

        def capture() -> None:
            if len(frames) < MAX_FRAMES:
                picture = environment.render()
                if picture is None:
                    raise InputError(
                        "--video: this game sends no pictures. To see it in its own window, use --watch."
                    )
                frames.append(picture)

        yield capture
        self._write(frames, environment.frames_per_second)

    def _write(self, frames: list[np.ndarray], rate: float) -> None:
        if self._suffix in _PICTURE_FORMATS:
            first, *rest = map(Image.fromarray, frames)
            with atomic_write(self._path) as file:
                kind = _PICTURE_FORMATS[self._suffix]
                first.save(file, kind, save_all=True, append_images=rest, duration=round(1000 / rate), loop=0)
            return
        height, width, _ = frames[0].shape
        self._path.parent.mkdir(parents=True, exist_ok=True)
        source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {rate} -i -".split()
        target = [
            "-vf",
            "pad=ceil(iw/2)*2:ceil(ih/2)*2",
            "-pix_fmt",
            "yuv420p",
            f"file:{self._path.resolve()}",
        ]
        pixels = b"".join(frame.tobytes() for frame in frames)
        done = subprocess.run(
            ["ffmpeg", "-y", "-v", "error", *source, *target], input=pixels, capture_output=True
        )
        if done.returncode:
            raise MlrlError(
                f"ffmpeg could not write {self._path}: {done.stderr.decode(errors='replace').strip()}"
            )
