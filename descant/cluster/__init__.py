"""Tool calls on Ray Serve replicas."""

from descant.cluster.deployment import replicas

__all__ = ["replicas"]
