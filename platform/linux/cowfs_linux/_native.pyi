from mmap import mmap

class Loop:
    """Serves one FUSE connection from a blocking loop. It holds no copy-on-write policy."""

    def __new__(cls, device: int, stamps: mmap, patience: int = 0, /) -> Loop:
        """A request that fails with EINPROGRESS waits up to `patience` microseconds for others,
        and is asked again between the handlers' `pay_barrier` and `defer_barriers`."""
    def run(self, handlers: object, /) -> None:
        """Serve until the connection ends or `stop` is called, then let go of the stamps."""
    def stop(self) -> None:
        """Make `run` return, and wait until it does."""
    def lend(
        self,
        number: int,
        fd: int,
        safe_from: int,
        until: int = ...,
        allowance: int = ...,
        maker: int = 0,
        inode: int = 0,
        apart: bool = False,
        /,
    ) -> None:
        """Read this node without the GIL, and write it from `safe_from` on unless that is -1:
        before the time `until`, and up to `allowance` bytes. With the thread of its `maker`, it
        is a draft that shows this `inode` number."""
    def recall(self, number: int, /) -> int:
        """End a loan, waiting for a call in flight. Returns what is left of its allowance."""
    def counts(self) -> list[int]:
        """The requests received, by opcode."""
