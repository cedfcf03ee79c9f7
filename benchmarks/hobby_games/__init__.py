"""Nine small games written as hobbyists write them: in pixels and degrees, with rewards of any size.

pip install ./benchmarks/hobby_games
mlrl env=hobby env.game=flappy
mlrl env=unity env.path=mlrl "env.args=[player,'env=hobby','env.game=flappy']"
"""

from typing import Literal

from hobby_games.catcher import Catcher
from hobby_games.courier import Courier
from hobby_games.dodge import Dodge
from hobby_games.flappy import Flappy
from hobby_games.game import Game
from hobby_games.lander import Lander
from hobby_games.pong import Pong
from hobby_games.racer import Racer
from hobby_games.roller import Roller
from hobby_games.turret import Turret
from mlrl.core.settings import NonNegative, Positive, settings
from mlrl.envs.builtin.simulation import SimulationSettings

TUNING_GAMES = {"roller": Roller, "catcher": Catcher, "flappy": Flappy}
TUNING_GAMES |= {"lander": Lander, "dodge": Dodge, "turret": Turret}
TEST_GAMES = {"pong": Pong, "racer": Racer, "courier": Courier}
"""The test set. Never choose a setting by its results on these games."""
GAMES = TUNING_GAMES | TEST_GAMES


@settings
class HobbySettings(SimulationSettings):
    name: str = "hobby"
    game: Literal[*GAMES] = "roller"
    """Which game to play."""
    reward_scale: Positive = 1.0
    """What every reward is multiplied by."""
    observation_shift: NonNegative = 0.0
    """Each observation has its own constant added, uniform between minus this and this."""
    observation_scale: Positive = 1.0
    """Each is then multiplied by its own constant, log-uniform between 1 / this and this."""

    @property
    def task(self) -> type[Game]:
        return GAMES[self.game]

    @property
    def label(self) -> str:
        return self.game
