"""The examples in `--help`."""

import re
import shlex

import pytest

from cowfs.cli.arguments import Parser, split_verb
from cowfs.cli.examples import EXAMPLES
from cowfs.cli.verbs import SUMMARIES


@pytest.mark.parametrize("verb", SUMMARIES)
def test_every_verb_has_examples_that_parse(verb):
    assert EXAMPLES[verb]
    for example in EXAMPLES[verb]:
        assert f"\n  {example} " in Parser(verb).format_help()
        named, rest = split_verb(shlex.split(re.search(r"cowfs ([^|>)]*)", example)[1]))
        assert named == verb
        Parser(verb).parse(rest)


def test_a_choice_may_be_in_any_letter_case():
    assert Parser("review").parse(["begin", "--kind", "Risky"]).kind == "risky"
