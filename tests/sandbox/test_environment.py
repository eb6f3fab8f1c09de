import pytest

from cowfs.sandbox.environment import filtered

SECRET_NAMES = [
    *("AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID", "GITHUB_TOKEN", "PGPASSWORD", "MYSQL_PWD"),
    *("SSH_AUTH_SOCK", "npm_config__authToken", "npm_config__auth", "APIKEY", "DB_PASS"),
    *("GH_PAT", "SENTRY_DSN", "GOOGLE_APPLICATION_CREDENTIALS", "SLACK_WEBHOOK_URL", "API_TOKENS"),
]


def test_ordinary_variables_pass_and_unknown_ones_are_dropped_without_a_word():
    ordinary = {"PATH": "/bin", "LC_ALL": "C", "GIT_AUTHOR_NAME": "A", "SSL_CERT_FILE": "/ca"}
    assert filtered({**ordinary, "DISPLAY": ":0", "BASH_ENV": "/rc"}, []) == (ordinary, [])


@pytest.mark.parametrize("allowed", [[], ["*"], ["*_*", "npm_*", "[A-Z]*"]])
def test_a_broad_grant_passes_no_secret_name(allowed):
    assert filtered(dict.fromkeys(SECRET_NAMES, "x"), allowed) == ({}, sorted(SECRET_NAMES))


def test_a_secret_passes_by_its_own_name():
    environ = dict.fromkeys(SECRET_NAMES, "x")
    assert filtered(environ, SECRET_NAMES) == (environ, [])


def test_a_pattern_that_looks_secret_passes_only_what_it_matches():
    environ = {"A_API_KEY": "1", "A_TOKEN": "2", "A_MODE": "3"}
    given = {"A_API_KEY": "1", "A_MODE": "3"}
    assert filtered(environ, ["*_API_KEY", "A_*"]) == (given, ["A_TOKEN"])


def test_names_that_only_resemble_secrets_pass_a_broad_grant():
    names = ["KEYBOARD", "AUTHOR", "OLDPWD", "BYPASS", "MAX_OUTPUT_TOKENS", "TOKENIZERS_PARALLEL"]
    environ = dict.fromkeys(names, "x")
    assert filtered(environ, ["*"]) == (environ, [])


@pytest.mark.parametrize(
    "url",
    [
        "https://me:word@index.example/simple",
        "https://sometoken@index.example/",
        "https://plain.example/ https://:word@index.example/",
        "ssh://me:word@index.example/",
        "https://index.example/?a=1&access_token=x",
    ],
)
def test_a_url_with_credentials_passes_only_by_name(url):
    environ = {"PIP_INDEX_URL": url}
    assert filtered(environ, ["PIP_*"]) == ({}, ["PIP_INDEX_URL"])
    assert filtered(environ, ["PIP_INDEX_URL"]) == (environ, [])


@pytest.mark.parametrize("url", ["https://index.example:8443/@scope", "git+ssh://git@example/x"])
def test_a_url_without_credentials_passes(url):
    assert filtered({"PIP_INDEX_URL": url}, []) == ({"PIP_INDEX_URL": url}, [])
