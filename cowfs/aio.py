"""cowfs for trio and asyncio: `async with await aio.mount(project) as view`."""

from cowfs.api.twins import AsyncDiff, AsyncProcess, AsyncReviews, AsyncView, mount, open, views

__all__ = ["AsyncDiff", "AsyncProcess", "AsyncReviews", "AsyncView", "mount", "open", "views"]
