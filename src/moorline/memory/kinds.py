"""These names have moved to `model`."""

from moorline.memory.model import (
    DEPRECATED,
    DRAFT,
    FACTS,
    KNOWLEDGE,
    LIFETIMES,
    PRIVATE,
    PROJECT,
    STABLE,
    STANDING,
    STATUSES,
    TIERS,
    TYPES,
    WORKING,
    known_type,
    lifetime,
    tier_for,
)

__all__ = [
    "DEPRECATED",
    "DRAFT",
    "FACTS",
    "KNOWLEDGE",
    "LIFETIMES",
    "PRIVATE",
    "PROJECT",
    "STABLE",
    "STANDING",
    "STATUSES",
    "TIERS",
    "TYPES",
    "WORKING",
    "known_type",
    "lifetime",
    "tier_for",
]
