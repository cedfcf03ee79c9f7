"""The work in each row, and the ratio to its peer that mlrl aims at.

A PPO run ends shortly after an update, so that the player sees the update's time and little else is added.
Each is long enough that mlrl does not spend most of it beside the start of its MLflow process.
"""

from gym_tasks import GymWork
from unity import UnityWork

BALL = {"name": "3dball", "agents": 12}
PICTURES = {"name": "gridworld", "agents": 20, "height": 84, "width": 84}
_PLAIN_GOAL = {"network_settings": {"goal_conditioning_type": "none"}}
"""ML-Agents' hypernetwork does far more arithmetic than mlrl's, so neither side gets one."""

ROWS = {
    "ppo": (4, UnityWork("ppo/3DBall.yaml", BALL, 60_600)),
    "ppo120": (6, UnityWork("ppo/3DBall.yaml", BALL | {"agents": 120}, 60_600)),
    "sac": (4, UnityWork("sac/3DBall.yaml", BALL, 20_000)),
    "image": (2.5, UnityWork("ppo/VisualFoodCollector.yaml", PICTURES, 21_000, _PLAIN_GOAL)),
    "lstm": (4, UnityWork("ppo/Hallway.yaml", {"name": "noise", "agents": 16}, 24_700)),
    "poca": (5, UnityWork("poca/DungeonEscape.yaml", {"name": "dungeon", "agents": 36}, 21_400)),
    "sb3-ppo": (
        4,
        GymWork(
            "CartPole-v1",
            16_640,
            8,
            "PPO",
            {"n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98, "gae_lambda": 0.8}
            | {"learning_rate": 1e-3, "clip_range": 0.2, "linear": ["learning_rate", "clip_range"]},
            "trainer=ppo trainer.buffer_size=256 trainer.batch_size=256 trainer.num_epoch=20 trainer.beta=0 "
            "reward_signal.extrinsic.gamma=0.98 trainer.lambd=0.8 trainer.learning_rate=1e-3 "
            "trainer.clip_value=false trainer.max_grad_norm=0.5 network.hidden_units=64",
        ),
    ),
    "sb3-dqn": (
        3,
        GymWork(
            "CartPole-v1",
            8192,
            1,
            "DQN",
            {"learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, "learning_starts": 1000}
            | {"target_update_interval": 10, "train_freq": 256, "gradient_steps": 128}
            | {"exploration_fraction": 0.16, "exploration_final_eps": 0.04}
            | {"policy_kwargs": {"net_arch": [256, 256]}},
            # The Q-network adds a hidden layer to the body's. Between two rounds of 128 steps, the peer's
            # target network has been copied.
            "trainer=dqn_simple trainer.learning_rate=2.3e-3 trainer.learning_rate_schedule=constant "
            "trainer.batch_size=64 trainer.buffer_init_steps=768 trainer.target_update_interval=128 "
            "trainer.update_interval=256 trainer.steps_per_update=2 trainer.exploration=epsilon "
            "trainer.epsilon_fraction=0.16 trainer.epsilon_end=0.04 trainer.max_grad_norm=10 "
            "network.hidden_units=256 network.num_layers=1",
        ),
    ),
    "sb3-sac": (
        1.5,
        GymWork(
            "Pendulum-v1",
            900,
            1,
            "SAC",
            {"learning_rate": 1e-3, "learning_starts": 256},  # mlrl waits for one whole minibatch.
            "trainer=sac trainer.learning_rate=1e-3 trainer.batch_size=256 trainer.buffer_size=1000000 "
            "network.hidden_units=256",
        ),
    ),
}
