"""What the passes over a dataset share: which epoch is next, and the seeds that a state has brought."""

from __future__ import annotations

from collections.abc import Hashable


class Epochs:
    """Which epoch the next pass is.

    Attributes:
        pinned: Whether `set_epoch` has taken over.
        restored: Each seed that was left to chance and that a state has replaced, by the seed's name.
        repeats: An epoch, and how many long passes over it have begun.
    """

    def __init__(self, value: int = 0, pinned: bool = False, restored: dict[str, int] | None = None) -> None:
        self.value, self.pinned, self.restored = value, pinned, restored or {}
        self.repeats, self._has_begun = [0, 0], False
        self._of_shards: dict[Hashable, Epochs] = {}

    def move_to(self, epoch: int) -> None:
        if not self.pinned:
            self.value = epoch

    def pin(self, epoch: int) -> None:
        self.value, self.pinned = epoch, True
        for shard in self._of_shards.values():
            shard.pin(epoch)

    def copy(self) -> Epochs:
        """One that counts on by itself."""
        return Epochs(self.value, self.pinned, self.restored)

    def for_ranks(self) -> Epochs:
        """One that leaves out the passes so far, which other ranks may not have made."""
        return self.copy() if self.pinned else Epochs(restored=self.restored)

    def of_shard(self, shard: Hashable) -> Epochs:
        """Each shard counts its own passes, so that the shards of one process are of one epoch."""
        return self._of_shards.setdefault(shard, self.for_ranks())

    def is_first_pass(self) -> bool:
        """True the first time that it is asked."""
        is_first, self._has_begun = not self._has_begun, True
        return is_first

    def count_repeat(self, epoch: int) -> int:
        """Notes a long pass over `epoch`, and tells how many there have been."""
        last, count = self.repeats
        self.repeats = [epoch, count + 1 if last == epoch else 1]
        return self.repeats[1]
