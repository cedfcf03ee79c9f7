"""Has ML-Agents 1.1.0 save random policies, and compares their outputs once mlrl has loaded them.

    python benchmarks/peer_weights.py PEER

PEER is an environment that has `mlagents`; docs/results.md says how to make one.
"""

import argparse
import json
import logging
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.checkpoints.warm_start import WarmStart
from mlrl.training.settings import training_settings

SPEC = BehaviorSpec((Sensor((3, 40, 44)), Sensor((6,)), Sensor((3,))), ActionSpec(2, (3, 2)))
MEMORY = {"memory": {"sequence_length": 4, "memory_size": 8}}
ENCODERS = ("simple", "nature_cnn", "resnet", "match3", "fully_connected")
CASES = {
    **{kind: ("ppo", {"vis_encode_type": kind}) for kind in ENCODERS},
    "memory": ("ppo", MEMORY | {"num_layers": 3}),
    "sac": ("sac", {}),
}
SAVE = """
import json, sys, torch
from mlagents.trainers.settings import NetworkSettings
from mlagents.trainers.torch_entities.networks import SimpleActor
from mlagents_envs.base_env import ActionSpec, DimensionProperty, ObservationSpec, ObservationType
import cattr

torch.manual_seed(0)
shapes = [(3, 40, 44), (6,), (3,)]
plain = (DimensionProperty.UNSPECIFIED,)
sensors = [ObservationSpec(shape, plain * len(shape), ObservationType.DEFAULT, "") for shape in shapes]
for name, (trainer, network) in json.loads(sys.argv[2]).items():
    settings = cattr.structure(network, NetworkSettings)
    actor = SimpleActor(sensors, settings, ActionSpec(2, (3, 2)), trainer == "sac", trainer == "sac")
    with torch.no_grad():
        for weights in actor.parameters():
            weights += 0.02 * torch.randn_like(weights) * weights.requires_grad
        for encoder in actor.network_body.observation_encoder.processors[1:]:
            encoder.update_normalization(3 * torch.randn(50, len(encoder.normalizer.running_mean)) + 1)
        obs, memory = [torch.rand(5, *shape) for shape in shapes], torch.randn(1, 5, actor.memory_size)
        features, following = actor.network_body(obs, memories=memory)
        heads = actor.action_model._get_dists(features, torch.ones(5, 5))
    probs = [each.probs for each in heads.discrete]
    outputs = [heads.continuous.mean, heads.continuous.std, *probs, following[0]]
    saved = {"Policy": actor.state_dict(), "obs": obs, "memory": memory[0], "outputs": outputs}
    torch.save(saved, f"{sys.argv[1]}/{name}.pt")
"""


@torch.no_grad()
def largest_difference(path: Path, trainer: str, network: dict) -> float:
    settings = training_settings(
        {"trainer": {"name": trainer, "init_path": str(path), "buffer_size": 256}, "network": network}
    )
    trainer, theirs = BehaviorTrainer("Agent", SPEC, settings, 1), torch.load(path, weights_only=True)
    WarmStart(settings, restored=False).apply(trainer)
    heads, memory = trainer.algorithm.policy(
        theirs["obs"], torch.ones(5, 5, dtype=torch.bool), theirs["memory"]
    )
    ours = [heads.mean, heads.log_std.exp(), *(each.exp() for each in heads.branches), memory]
    return (
        torch.cat([(a - b).abs().flatten() for a, b in zip(ours, theirs["outputs"], strict=True)])
        .max()
        .item()
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path)
    logging.disable(logging.WARNING)  # No critic is saved, which mlrl would point out each time.
    python = parser.parse_args().peer / "bin" / "python"
    cases = {
        name: (kind, own | {"normalize": True, "hidden_units": 16}) for name, (kind, own) in CASES.items()
    }
    with TemporaryDirectory() as folder:
        subprocess.run([python, "-c", SAVE, folder, json.dumps(cases)], check=True)
        differences = {
            name: largest_difference(Path(folder, f"{name}.pt"), *case) for name, case in cases.items()
        }
    for name, difference in differences.items():
        print(f"{name:<16}{difference:.1e}")
    return int(max(differences.values()) > 1e-4)


if __name__ == "__main__":
    sys.exit(main())
