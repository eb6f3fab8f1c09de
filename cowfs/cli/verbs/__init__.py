"""One module per verb, imported when used.

Each has `configure(parser)`, and `run(context, options)`, which may return an exit status.
"""

SUMMARIES = {
    "run": "run a command in a view of its own, then commit or abort",
    "mount": "create or resume a view of a project, and print its path",
    "exec": "run a command in a view, at the project's own path",
    "shell": "start a shell in the view, or in a new one",
    "status": "show a view's state",
    "diff": "show pending changes",
    "commit": "keep pending changes; a private view publishes them",
    "abort": "rewind pending changes",
    "undo": "reverse the latest commit or abort",
    "update": "merge the project's newer edits into a private view",
    "checkpoint": "mark a point to rewind to",
    "review": "keep, drop or skip changes one by one; or open a scope that abort rewinds",
    "export": "write pending changes to a patch or a new git branch",
    "log": "show the journal",
    "unmount": "stop serving a view, and keep its pending changes",
    "drop": "unmount and remove a view",
    "list": "show all views",
    "check": "verify a view's store",
    "gc": "free the space of commits and aborts that are too old to undo",
    "serve": "answer JSON-RPC on standard input, for an agent's plug-in",
    "mcp": "offer the view to a model, as tools of the Model Context Protocol",
    "config": "show the settings, and where each came from",
    "completion": "print a script that completes commands in bash, zsh or fish",
    "doctor": "show what this machine can do",
    "demo": "take a guided run on a scratch project",
}
RUNNING = ("run", "exec", "shell")
"""These exit as their command does."""
