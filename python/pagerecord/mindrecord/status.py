"""The constants that MindSpore's calls returned before they returned None."""

from __future__ import annotations

import enum


class MSRStatus(int, enum.Enum):
    SUCCESS = 0
    FAILED = 1

    def __bool__(self) -> bool:
        """Both are true in MindSpore."""
        return True


SUCCESS = MSRStatus.SUCCESS
FAILED = MSRStatus.FAILED
