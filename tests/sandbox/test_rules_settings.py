"""Which entries of the `filesystem` settings become rules inside the project."""

import pytest

from cowfs.engine.rules.statement import NO_RULES, Rules
from cowfs.sandbox import rules
from cowfs.service.config.rules import path_covers

HOME, PROJECT = "/home/me", "/home/me/work/[app]"


def sort(side, allow_write=(".",), deny_write=(), deny_read=(), allow_read=()):
    return side(PROJECT, HOME, allow_write, deny_write, deny_read, allow_read)


@pytest.mark.parametrize(
    ("entry", "as_denial", "as_grant", "beyond"),
    [
        (".", ["."], ["."], []),
        ("**", ["."], ["."], []),
        ("src", ["src"], ["./src"], []),
        ("src//gen/**", ["src/gen"], ["./src/gen"], []),
        ("./src/", ["./src"], ["./src"], []),
        ("**/*.log", ["*.log"], ["*.log"], []),
        ("~x", ["~x"], ["./~x"], []),
        ("a/../b", ["./b"], ["./b"], []),
        ("../[app]/b", ["./b"], ["./b"], []),
        (PROJECT, ["."], ["."], []),
        ("~/work/[app]/b", ["./b"], ["./b"], []),
        ("~", ["."], ["."], [HOME]),
        ("/", ["."], ["."], ["/"]),
        ("~/work/*/.env", ["./.env"], ["./.env"], [f"{HOME}/work/*/.env"]),
        ("~/**/.env", [".env"], [".env"], [f"{HOME}/**/.env"]),
        ("~/.ssh", [], [], [f"{HOME}/.ssh"]),
        ("../other", [], [], [f"{HOME}/work/other"]),
        (PROJECT + "2", [], [], [PROJECT + "2"]),
    ],
)
def test_an_entry_counts_inside_the_project_beyond_it_or_both(entry, as_denial, as_grant, beyond):
    found = sort(rules.inside, allow_write=[entry], deny_write=[entry])
    assert found == Rules(allow_write=tuple(as_grant), deny_write=tuple(as_denial))
    assert sort(rules.outside, deny_read=[entry]) == ((), (), tuple(beyond), ())


def test_settings_that_forbid_nothing_in_the_project_are_no_rules():
    assert sort(rules.inside, [".", "src", "/tmp"], ["/etc"], ["~/.ssh"], ["a"]) == NO_RULES
    assert sort(rules.inside, deny_read=["~"], allow_read=["."]) == NO_RULES
    assert sort(rules.inside, allow_write=[]) != NO_RULES


def test_order_and_repeats_make_no_difference():
    assert sort(rules.inside, deny_read=["b", "a", "b/"]) == Rules(deny_read=("a", "b"))


def test_leave_to_read_above_the_project_lifts_only_denials_from_above():
    found = sort(rules.inside, deny_read=["~", ".env"], allow_read=["~/work"])
    assert found == Rules(deny_read=(".env",))


def test_a_project_cannot_widen_a_grant_with_stars_on_its_last_name():
    assert path_covers("src", "src/**") and path_covers("**", "src")
    assert not path_covers("src", "src**")
