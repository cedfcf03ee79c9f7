"""Supervises one of the `env.num_envs` players: its endpoint, its process and its restarts."""

import logging
import time
from pathlib import Path
from queue import SimpleQueue

from mlrl.core.errors import EnvironmentClosed, InputError, MlrlError, NoDecisionsError, setting_name
from mlrl.core.seeding import derive_seed
from mlrl.envs.unity.protocol.messages import EDITOR_PORT
from mlrl.envs.unity.transport import builds
from mlrl.envs.unity.transport.connection import PlayerConnection
from mlrl.envs.unity.transport.endpoint import Call, PlayerEndpoint
from mlrl.envs.unity.transport.process import PlayerProcess, command_line, find_program
from mlrl.envs.unity.transport.settings import PlayerSettings

QUIT_SECONDS = 5.0
"""How long a player that was told to quit has before it is killed."""
_BACKGROUND_HINT = (
    " Is Run In Background on in Player Settings? Without it, Unity pauses when it loses the focus."
)

logger = logging.getLogger("mlrl")


class PlayerHandle:
    def __init__(self, settings: PlayerSettings, index: int, logs: Path, inbox: SimpleQueue[Call]) -> None:
        self.index = index
        self.connection: PlayerConnection | None = None
        self.process: PlayerProcess | None = None
        """None for the Editor."""
        self.has_played = False
        self.silence = 0.0
        """Seconds spent waiting for this player since it last connected or sent steps."""
        self._settings = settings
        self._log = logs.absolute() / f"Player-{'eval-' if settings.evaluating else ''}{index}.log"
        self._restarts: list[float] = []
        editor = settings.path is None
        base = settings.port or (EDITOR_PORT if editor else None)
        self.endpoint = PlayerEndpoint(settings.host, base and base + index, inbox, takeovers=editor)

    def start(self) -> None:
        """Launch the build. The endpoint must already be listening, because Unity tries to connect only
        once."""
        settings = self._settings
        if settings.path is None:
            logger.info(f"Listening on port {self.endpoint.port}. Press Play in the Unity Editor.")
            return
        graphics = not (settings.no_graphics or (settings.no_graphics_monitor and self.index > 0))
        command = command_line(
            find_program(settings.path), settings.args, self.endpoint.port, graphics, self._log
        )
        self.process = PlayerProcess(command, self._log)

    def seed(self, seed: int) -> int:
        """A restarted player gets a new seed, so that it does not replay the episodes that crashed it."""
        if self._restarts:
            return derive_seed(seed, "restart", self.index, len(self._restarts))
        return (seed + self.index) % 2**31

    def check(self, seconds: float) -> list[int]:
        """Count `seconds` of silence, and restart a player that died or hangs. Returns the agents lost."""
        limit = self._settings.timeout_wait
        timed_out, self.silence = self.silence <= limit < self.silence + seconds, self.silence + seconds
        if self.process and (exit_reason := self.process.exit_reason()):
            return self._restart(exit_reason if self.connection else f"{exit_reason} before it connected")
        if not timed_out:
            return []
        if self.process and self.connection:
            advice = "" if self.has_played else " Is an enabled agent's Behavior Type set to Default?"
            return self._restart(
                f"is connected, but no agent asked for a decision {self._timeout_text}",
                advice + _BACKGROUND_HINT,
                NoDecisionsError,
            )
        if self.process:
            advice = " Was it built with the ML-Agents package, with an agent in its first scene?"
            return self._restart(
                f"is running, but made no connection to port {self.endpoint.port} {self._timeout_text}",
                advice + _BACKGROUND_HINT,
            )
        if not self.connection:
            raise MlrlError(
                f"no connection from the Unity Editor on port {self.endpoint.port} {self._timeout_text}. "
                f"Press Play after mlrl starts to listen, or give a build as {setting_name('env.path')}."
            )
        logger.info(
            f"No agent is asking for a decision. Waiting, in case the Editor is paused.{_BACKGROUND_HINT}"
        )
        return []

    def on_closing(self) -> list[int]:
        """Handle a player's message that it is closing. Returns the agents lost."""
        self.endpoint.send_quit()
        if not self.process:
            raise EnvironmentClosed("the Unity Editor left Play mode")
        self.process.wait(QUIT_SECONDS)
        return self._restart("quit", error=EnvironmentClosed if self.has_played else MlrlError)

    def close(self) -> None:
        if self.process:
            self.process.kill()
        self.endpoint.close()

    @property
    def _timeout_text(self) -> str:
        return f"in {self._settings.timeout_wait:g} s ({setting_name('env.timeout_wait')})"

    def _restart(self, cause: str, advice: str = "", error: type[MlrlError] = MlrlError) -> list[int]:
        assert self.process
        self.process.kill()
        self.endpoint.send_quit()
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
        if limit := self._restart_limit():
            raise error(f"{what} {limit}{log}")
        logger.warning(f"{what} Restarting it.{log}")
        lost = self.connection.drop_episodes() if self.connection else []
        self._restarts.append(time.monotonic())
        self.connection, self.silence = None, 0.0
        self.endpoint.reopen()
        self.start()
        return lost

    def _restart_limit(self) -> str | None:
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
