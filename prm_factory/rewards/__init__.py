"""The verifiers as rewards for reinforcement learning. Nothing here imports torch or a trainer."""

from prm_factory.rewards.scoring import Unchecked

__all__ = ["Unchecked"]
