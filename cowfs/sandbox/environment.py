"""Which of the caller's variables a confined command is given."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

CERTIFICATES = """
    SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT
    GIT_SSL_CAINFO GIT_SSL_CAPATH CARGO_HTTP_CAINFO NPM_CONFIG_CAFILE npm_config_cafile
    AWS_CA_BUNDLE NIX_SSL_CERT_FILE DENO_CERT CONDA_SSL_VERIFY CODEX_CA_CERTIFICATE
"""
"""Variables that name the authorities to trust."""

# XDG_*_HOME, CARGO_HOME and GOPATH are left out: the directories that they name are absent or
# read-only, and without them a tool writes to the private home.
_ORDINARY = """
    PATH HOME USER LOGNAME SHELL TZ TZDIR LANG LANGUAGE LOCALE_ARCHIVE CI SOURCE_DATE_EPOCH
    LC_ALL LC_ADDRESS LC_COLLATE LC_CTYPE LC_IDENTIFICATION LC_MEASUREMENT LC_MESSAGES
    LC_MONETARY LC_NAME LC_NUMERIC LC_PAPER LC_TELEPHONE LC_TIME

    TERM TERMINFO TERMINFO_DIRS TERM_PROGRAM TERM_PROGRAM_VERSION COLORTERM COLORFGBG COLUMNS LINES
    NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE LS_COLORS EDITOR VISUAL PAGER LESS MANPATH

    GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL
    GIT_COMMITTER_DATE GIT_EDITOR GIT_PAGER EMAIL

    CC CXX AR LD CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH
    PKG_CONFIG_PATH CMAKE_PREFIX_PATH CMAKE_GENERATOR CMAKE_BUILD_PARALLEL_LEVEL OMP_NUM_THREADS

    VIRTUAL_ENV VIRTUAL_ENV_PROMPT PYTHONPATH PYTHONHOME PYTHONUNBUFFERED PYTHONUTF8 PYTHONHASHSEED
    PYTHONDONTWRITEBYTECODE PYTHONIOENCODING PYTHONWARNINGS PYTHONNOUSERSITE PYENV_ROOT
    PYENV_VERSION PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST PIP_NO_INDEX PIP_FIND_LINKS
    PIP_DISABLE_PIP_VERSION_CHECK PIP_REQUIRE_VIRTUALENV PIPX_HOME UV_PYTHON UV_PYTHON_INSTALL_DIR
    UV_TOOL_DIR UV_INDEX UV_INDEX_URL UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL UV_NATIVE_TLS UV_OFFLINE
    CONDA_PREFIX CONDA_DEFAULT_ENV CONDA_EXE CONDA_PYTHON_EXE CONDA_SHLVL MAMBA_ROOT_PREFIX
    MAMBA_EXE

    NODE_ENV NODE_OPTIONS NODE_PATH NVM_DIR NVM_BIN NVM_INC VOLTA_HOME FNM_DIR PNPM_HOME BUN_INSTALL
    NPM_CONFIG_PREFIX NPM_CONFIG_REGISTRY npm_config_prefix npm_config_registry

    RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS RUST_BACKTRACE RUST_LOG
    GOROOT GOFLAGS GOOS GOARCH GOPROXY GOPRIVATE GONOSUMDB GOSUMDB GOTOOLCHAIN CGO_ENABLED
    DEVELOPER_DIR SDKROOT MACOSX_DEPLOYMENT_TARGET HOMEBREW_PREFIX
    JAVA_HOME SDKMAN_DIR DOTNET_ROOT RBENV_ROOT RBENV_VERSION GEM_HOME GEM_PATH
    ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR
"""
_ALLOWED = frozenset((_ORDINARY + CERTIFICATES).split())

_SECRET_NAME = re.compile(
    r"SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|COOKIE|BEARER|WEBHOOK|AUTHORIZATION"
    r"|(?:KEYS?|TOKEN|AUTH)(?![A-Z])|CONNECTION_?STRING|HEADERS|XAUTHORITY|KRB5CCNAME"
    r"|(?<![A-Z])(?:PASS|PAT|PSK|JWT|DSN|CREDS?|OTP)(?![A-Z])|_PWD(?![A-Z])"
    # A count of a model's tokens is no secret.
    r"|^(?!.*(?:MAX|LIMIT|BUDGET)).*TOKENS",
    re.IGNORECASE,
)
# A token often stands alone before the `@`. For ssh that is only an account's name.
_SECRET_VALUE = re.compile(
    r"(?<!ssh)://[^/\s]+@|://[^/\s:]*:[^/\s]*@"
    r"|[?&;](?:[\w-]*(?:token|key|secret|password|signature)|sig|pwd)=",
    re.IGNORECASE,
)


def filtered(
    environ: Mapping[str, str], allowed: Sequence[str]
) -> tuple[dict[str, str], list[str]]:
    """The variables to give, and the sorted names of those held back that look secret.

    `allowed` holds names and shell patterns. A secret passes by its own name, or by a pattern
    that itself looks secret: `*_API_KEY`, but not `NPM_*`.
    """
    deliberate = [pattern for pattern in allowed if _SECRET_NAME.search(pattern)]
    given: dict[str, str] = {}
    withheld: list[str] = []
    for name, value in environ.items():
        if name in allowed or _matches(name, deliberate):
            given[name] = value
        elif _SECRET_NAME.search(name) or _SECRET_VALUE.search(value):
            withheld.append(name)
        elif name in _ALLOWED or _matches(name, allowed):
            given[name] = value
    return given, sorted(withheld)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
