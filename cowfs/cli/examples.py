"""The examples that end each `--help`: a command, and what it does."""

EXAMPLES: dict[str | None, dict[str, str]] = {
    None: {
        "cowfs run -- claude": "run a tool, then commit or abort what it did",
        'cd "$(cowfs mount)"': "work in a view of this directory",
        "cowfs diff": "see what changed",
        "cowfs commit": "keep it",
        "cowfs abort": "or take it back",
        "cowfs help commit": "more on one command",
    },
    "mount": {
        'cd "$(cowfs mount)"': "work in a view of this directory",
        "cowfs mount --mode private --name try": "keep writes from the project until commit",
        "cowfs mount --from try --name second": "fork that view",
        "cowfs mount ~/app /mnt/app --strict": "choose the place; survive a power cut",
    },
    "run": {
        "cowfs run -- claude": "asks afterwards",
        "cowfs run --abort -- npm install": "try it, and leave no trace",
        "cowfs run --commit-on-success -- make": "keep only a build that works",
        "cowfs run --profile claude -- claude": "confined, in a private view",
    },
    "exec": {
        "cowfs exec -- pytest -q": "in this directory's view",
        "cowfs exec --timeout 60 --json -- make": "its output, and the files it changed",
        "cowfs exec --isolation bubblewrap --publish 5173 -- npm run dev": "a confined server",
    },
    "shell": {
        "cowfs shell": "in the view, or as `cowfs run` if there is none",
        "cowfs shell --isolation bubblewrap": "see what a confined command sees",
    },
    "status": {
        "cowfs status": "the view that this directory belongs to",
        "cowfs status --view try --json": "another one, for a script",
    },
    "diff": {
        "cowfs diff": "what commit would keep",
        "cowfs diff --stat src": "a summary of one directory",
        "cowfs diff --from before --to after": "between two checkpoints",
        "cowfs diff > work.patch": "a patch for git apply",
    },
    "commit": {
        'cowfs commit -m "fix the parser"': "keep everything, with a note for the log",
        "cowfs commit src README.md": "keep these; the rest stays pending",
        "cowfs commit --dry-run": "see what would happen",
        "cowfs commit --ours": "settle conflicts for the view",
    },
    "abort": {
        "cowfs abort": "rewind the open review, or else everything",
        "cowfs abort src/app.py": "take back one file",
        "cowfs abort --to before": "rewind to a checkpoint",
        "cowfs abort --keep-outside": "spare the files that you edited yourself",
    },
    "undo": {
        "cowfs undo": "bring back what the last abort or commit displaced",
        "cowfs undo --dry-run": "see which one that is",
    },
    "export": {
        "cowfs export --patch work.patch": "a binary-safe patch for git apply",
        'cowfs export --branch try -m "try a cache"': "leaves your HEAD and index alone",
    },
    "gc": {
        "cowfs gc": "bring the history within its bounds",
        "cowfs gc --all": "free it all; nothing can be undone afterwards",
    },
    "update": {"cowfs update --view try": "merge, then resolve any markers in the view"},
    "checkpoint": {
        "cowfs checkpoint before": "mark this state as `before`",
        "cowfs checkpoint --list": "show the marks",
    },
    "review": {
        "cowfs review": "go through the changes, hunk by hunk",
        'cowfs review begin --label "add tests"': "let a plain abort go back only to here",
        "cowfs review skip": "decide later",
    },
    "log": {"cowfs log": "what happened in this view", "cowfs log -n 5 src": "the latest there"},
    "unmount": {
        "cowfs unmount": "stop serving; `cowfs mount` resumes",
        "cowfs unmount --force": "even while processes use the mount",
    },
    "drop": {
        "cowfs drop --view try": "remove a view with nothing pending",
        "cowfs drop --view try --force": "abort what is pending first",
    },
    "list": {"cowfs list": "the views of all projects", "cowfs list --json": "for a script"},
    "check": {"cowfs check": "exits with 1 if the store is damaged"},
    "config": {
        "cowfs config": "every setting, and where it came from",
        "cowfs config review.mode": "one value",
        "cowfs config --new": "what a new view would get here",
    },
    "completion": {
        "source <(cowfs completion bash)": "in ~/.bashrc",
        "source <(cowfs completion zsh)": "in ~/.zshrc, after compinit",
        "cowfs completion fish | source": "in ~/.config/fish/config.fish",
    },
    "serve": {
        "cowfs serve": "a plug-in starts this, and sends one request to a line",
        "cowfs serve --view try": "requests that name no view get this one",
    },
    "mcp": {
        "cowfs mcp": "an MCP client starts this; you commit",
        "cowfs mcp --mode private --view agent": "make that view if there is none",
        "cowfs mcp --isolation bubblewrap": "confine the model's commands",
    },
    "doctor": {"cowfs doctor": "find out why a mount fails"},
    "demo": {"cowfs demo": "touches none of your files"},
}


def section(verb: str | None) -> str | None:
    examples = EXAMPLES.get(verb)
    if examples is None:
        return None
    width = max(map(len, examples))
    return "examples:\n" + "".join(
        f"  {command:{width}}  # {purpose}\n" for command, purpose in examples.items()
    )
