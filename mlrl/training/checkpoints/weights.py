"""Moving saved weights into networks that may differ from those that were saved."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from mlrl.algorithms.common.adaptation import Adaptation
from mlrl.core.errors import InputError, setting_name
from mlrl.networks.optimizer import Adam

ADDED_CHOICES = "policy.added.generations"
"""A key that only a policy with added choices has, and that a new one gets when it loads."""


def under(prefix: str, state: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a `state_dict` that belongs to one submodule."""
    return {
        key.removeprefix(f"{prefix}."): value for key, value in state.items() if key.startswith(f"{prefix}.")
    }


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    """Parameters and normalisers, without optimisers and random number generators."""
    optimizers = tuple(f"{name}." for name, part in module.named_modules() if isinstance(part, Adam))
    state = module.state_dict().items()
    return {
        key: value for key, value in state if isinstance(value, Tensor) and not key.startswith(optimizers)
    }


def load_what_fits(module: nn.Module, saved: Mapping[str, Any]) -> list[str]:
    """Load each weight whose name and shape match. Returns the others, each with the reason."""
    own = weights_of(module)
    misfits = {key: _misfit(key, value, saved) for key, value in own.items()}
    # A normaliser that starts afresh must not get the old count, which would keep it from learning.
    stale = {key.removesuffix("mean") + "count" for key, misfit in misfits.items() if misfit}
    fitting = {key: saved[key] for key, misfit in misfits.items() if not misfit and key not in stale}
    if not fitting:
        raise InputError(f"none of the weights fit: {next(iter(misfits.values()))}.")
    module.load_state_dict(fitting, strict=False)
    return [misfit for misfit in misfits.values() if misfit]


def require_same_shapes(module: nn.Module, saved: Mapping[str, Any]) -> None:
    """Adapted settings are left out, because a checkpoint need not have them."""
    adapted = tuple(f"{name}." for name, part in module.named_modules() if isinstance(part, Adaptation))
    own = module.state_dict()
    misfits = [_misfit(key, value, saved) for key, value in own.items() if not key.startswith(adapted)]
    misfits += [f"{key} was saved, and is gone" for key in saved if key not in own and key != ADDED_CHOICES]
    if misfit := next(filter(None, misfits), None):
        raise InputError(
            f"{misfit}. "
            f"Start a new run with {setting_name('run.init_from')} to keep the weights that still fit."
        )


def _misfit(key: str, value: Any, saved: Mapping[str, Any]) -> str | None:
    if key not in saved:
        return f"{key} was not saved"
    if key.endswith(".count"):  # A normaliser's may be one number or one for each input.
        return None
    if isinstance(value, Tensor) and value.shape != saved[key].shape:
        return f"{key} was {list(saved[key].shape)}, and is now {list(value.shape)}"
    return None
