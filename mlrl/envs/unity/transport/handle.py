"""One of `env.num_envs`: a port, the build that dials it, and what to do when that build fails."""

import logging
import time
from pathlib import Path
from queue import SimpleQueue

from mlrl.core.errors import EnvironmentClosed, InputError, MlrlError, setting_name
from mlrl.core.seeding import derive_seed
from mlrl.envs.unity.protocol.messages import EDITOR_PORT
from mlrl.envs.unity.settings import UnitySettings
from mlrl.envs.unity.transport import builds
from mlrl.envs.unity.transport.connection import Session
from mlrl.envs.unity.transport.endpoint import Call, Port
from mlrl.envs.unity.transport.process import Process, command_line, find_program

QUIT_SECONDS = 5.0
"""How long a player that was told to quit has before it is killed."""
_BACKGROUND = " Is Run In Background on in Player Settings? Without it, Unity pauses when it loses the focus."

logger = logging.getLogger("mlrl")


class Worker:
    def __init__(self, settings: UnitySettings, index: int, logs: Path, inbox: SimpleQueue[Call]) -> None:
        self.index = index
        self.session: Session | None = None
        self.process: Process | None = None
        """None for the Editor."""
        self.has_played = False
        self.silence = 0.0
        """Seconds spent waiting for this player since it last got anywhere."""
        self._settings = settings
        self._log = logs.absolute() / f"Player-{'eval-' if settings.evaluating else ''}{index}.log"
        self._restarts: list[float] = []
        editor = settings.path is None
        base = settings.port or (EDITOR_PORT if editor else None)
        self.port = Port(settings.host, base and base + index, inbox, takeovers=editor)

    def start(self) -> None:
        """The port already listens, as it must: Unity dials only once."""
        settings = self._settings
        if settings.path is None:
            logger.info(f"Listening on port {self.port.number}. Press Play in the Unity Editor.")
            return
        graphics = not (settings.no_graphics or (settings.no_graphics_monitor and self.index > 0))
        command = command_line(
            find_program(settings.path), settings.args, self.port.number, graphics, self._log
        )
        self.process = Process(command, self._log)

    def seed(self, seed: int) -> int:
        """A restarted player gets a new one, so as not to replay the episodes that led to its crash."""
        if self._restarts:
            return derive_seed(seed, "restart", self.index, len(self._restarts))
        return (seed + self.index) % 2**31

    def watch(self, seconds: float) -> list[int]:
        """Count `seconds` of silence, and restart a player that died or hangs. Returns the agents lost."""
        limit = self._settings.timeout_wait
        late, self.silence = self.silence <= limit < self.silence + seconds, self.silence + seconds
        if self.process and (death := self.process.death()):
            return self._restart(death if self.session else f"{death} before it connected")
        if not late:
            return []
        if self.process and self.session:
            advice = "" if self.has_played else " Is an enabled agent's Behavior Type set to Default?"
            return self._restart(
                f"is connected, but no agent asked for a decision {self._limit}", advice + _BACKGROUND
            )
        if self.process:
            advice = " Was it built with the ML-Agents package, with an agent in its first scene?"
            return self._restart(
                f"is running, but made no connection to port {self.port.number} {self._limit}",
                advice + _BACKGROUND,
            )
        if not self.session:
            raise MlrlError(
                f"no connection from the Unity Editor on port {self.port.number} {self._limit}. "
                f"Press Play after mlrl starts to listen, or give a build as {setting_name('env.path')}."
            )
        logger.info(f"No agent is asking for a decision. Waiting, in case the Editor is paused.{_BACKGROUND}")
        return []

    def part(self) -> list[int]:
        """The player said that it is closing, and waits for an answer. Returns the agents lost."""
        self.port.dismiss()
        if not self.process:
            raise EnvironmentClosed("the Unity Editor left Play mode")
        self.process.wait(QUIT_SECONDS)
        return self._restart("quit", error=EnvironmentClosed if self.has_played else MlrlError)

    def close(self) -> None:
        if self.process:
            self.process.kill()
        self.port.close()

    @property
    def _limit(self) -> str:
        return f"in {self._settings.timeout_wait:g} s ({setting_name('env.timeout_wait')})"

    def _restart(self, cause: str, advice: str = "", error: type[MlrlError] = MlrlError) -> list[int]:
        assert self.process
        self.process.kill()
        self.port.dismiss()
        who = "the evaluation player" if self._settings.evaluating else f"player {self.index}"
        if self._settings.evaluating and not self.has_played:
            advice += f" If the game cannot run twice at once, add {setting_name('env.eval_player=false')}."
        what = f"{who} of {self._settings.path} {cause}.{advice}"
        tail = self.process.log_tail()
        log = f" Its log ends:\n{tail}" if tail else " Its log is empty."
        if not self.has_played and builds.DAMAGE_IN_LOG.search(tail):
            raise InputError(f"the build {self._settings.path} is incomplete. {builds.ADVICE}{log}")
        if not self.has_played:
            raise error(what + log)
        if refusal := self._refusal():
            raise error(f"{what} {refusal}{log}")
        logger.warning(f"{what} Restarting it.{log}")
        lost = self.session.drop_episodes() if self.session else []
        self._restarts.append(time.monotonic())
        self.session, self.silence = None, 0.0
        self.port.vacate()
        self.start()
        return lost

    def _refusal(self) -> str | None:
        settings = self._settings
        if 0 <= (limit := settings.max_lifetime_restarts) <= len(self._restarts):
            return f"It has had the {limit} restarts that {setting_name('env.max_lifetime_restarts')} allows."
        period = settings.restarts_rate_limit_period_s
        recent = sum(time.monotonic() - moment < period for moment in self._restarts)
        if 0 <= (limit := settings.restarts_rate_limit_n) <= recent:
            return (
                f"It has had the {limit} restarts in {period:g} s that "
                f"{setting_name('env.restarts_rate_limit_n')} allows."
            )
        return None
