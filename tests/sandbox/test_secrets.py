import os

from cowfs.sandbox import secrets


def test_the_usual_places_are_listed_once_each_as_plain_absolute_paths():
    paths = secrets.paths("/home/u", {"XDG_CONFIG_HOME": "/home/u/.config/"})
    assert {"/etc/shadow", "/home/u/.ssh", "/home/u/.config/gh"} <= set(paths)
    assert len(set(paths)) == len(paths)
    assert all(path == os.path.abspath(path) for path in paths)


def test_a_variable_adds_a_place_and_keeps_the_default():
    environ = {
        "XDG_DATA_HOME": "/data",
        "GNUPGHOME": "~/keys/",
        "KUBECONFIG": "/one:/two",
        "CARGO_HOME": "/cargo",
    }
    added = set(secrets.paths("/home/u", environ))
    assert {"/data/keyrings", "/home/u/keys", "/one", "/two", "/cargo/credentials.toml"} <= added
    assert set(secrets.paths("/home/u", {})) < added


def test_a_variable_that_names_no_secret_blocks_nothing():
    environ = {"HISTFILE": "/dev/null", "DOCKER_CONFIG": "~", "NETRC": "here", "GNUPGHOME": "/"}
    assert secrets.paths("/home/u", environ) == secrets.paths("/home/u", {})
