"""The flags that override settings."""

from argparse import Namespace, _ActionsContainer

from cowfs.cli.context import Context
from cowfs.service.settings import Wishes


def configure(parser: _ActionsContainer) -> None:
    add = parser.add_argument
    add("--mode", help="auto, through, private, or with no mount copy or git")
    origin = parser.add_mutually_exclusive_group().add_argument
    origin(
        "--from",
        dest="from_",
        metavar="VIEW[@CHECKPOINT]",
        help="make a private view that starts from another one",
    )
    origin(
        "--no-from",
        dest="from_",
        action="store_const",
        const=False,
        help="start from the project, whatever the `from` setting says",
    )
    add("--provider", help="auto or native")
    durability = parser.add_mutually_exclusive_group()
    durability.add_argument("--durability", help="fast or strict; default: fast")
    for level, text in (
        ("fast", "lose nothing to a killed process"),
        ("strict", "lose nothing to a power cut either"),
    ):
        durability.add_argument(
            f"--{level}", dest="durability", action="store_const", const=level, help=text
        )
    add(
        "--group-commit-ms",
        type=int,
        metavar="N",
        help="in a strict view, changes within N ms share one wait for the disk",
    )
    add("--quota", metavar="SIZE", help="the most that pending changes may keep in the store")
    add("--review-mode", metavar="MODE", help="when a review is due: task, tool or risky")
    add("--policy", metavar="FILE", help="policy settings, over those of cowfs.toml")


def read(options: Namespace, context: Context | None = None) -> Wishes:
    fields = {field: getattr(options, field) for field in Wishes.__struct_fields__}
    if context is not None and options.policy is not None:
        fields["policy"] = context.resolve(options.policy)
    return Wishes(**fields)
