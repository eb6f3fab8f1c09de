"""One daemon per view, the registry that finds it, and the client's way to it.

`startup`, `daemon`, `control` and `verbs` run beside the engine. The other modules also run in a
client, and must not import trio, lmdb or the engine at their top: every command would pay for that.
"""
