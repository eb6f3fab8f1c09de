"""The built-in secret paths, which stay blocked below a granted directory."""

import os
from collections.abc import Mapping

from cowfs import host
from cowfs.sandbox import locations

_SYSTEM = """
    /etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/security/opasswd
    /etc/sudoers /etc/sudoers.d /etc/krb5.keytab /etc/ssl/private /etc/pki/tls/private
    /etc/ssh/ssh_host_rsa_key /etc/ssh/ssh_host_ecdsa_key /etc/ssh/ssh_host_ed25519_key
    /etc/ssh/ssh_host_dsa_key /etc/letsencrypt /etc/wireguard /etc/ipsec.secrets
    /etc/NetworkManager/system-connections /etc/wpa_supplicant /etc/apt/auth.conf
    /etc/apt/auth.conf.d /etc/kubernetes /etc/rancher /etc/credstore /etc/credstore.encrypted
"""

_HOME = """
    .ssh .gnupg .password-store .pki .netrc .authinfo .authinfo.gpg .git-credentials
    .git-credential-cache .subversion/auth .Xauthority .ICEauthority

    .aws .azure .kube .oci .boto .s3cfg .gsutil .vault-token .terraformrc .databrickscfg
    .terraform.d/credentials.tfrc.json .pulumi/credentials.json .fly/config.yml
    .pgpass .my.cnf .mylogin.cnf .kaggle

    .docker .dockercfg .npmrc .yarnrc .yarnrc.yml .bunfig.toml .pypirc .pip/pip.conf .condarc
    .conda/.condarc .mamba/auth .cargo/credentials .cargo/credentials.toml .gem/credentials
    .bundle/config .m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties
    .composer/auth.json .nuget/NuGet/NuGet.Config .huggingface/token

    .mozilla .thunderbird .librewolf .var/app snap/firefox snap/chromium

    .bash_history .zsh_history .zhistory .sh_history .history .python_history .node_repl_history
    .psql_history .mysql_history .sqlite_history .rediscli_history .irb_history .lesshst .viminfo

    .claude.json .claude/.credentials.json .claude/backups .claude/history.jsonl
    .codex/auth.json .codex/.credentials.json .codex/history.jsonl .pi/agent/auth.json
    .pi/agent/mcp-auth.json .gemini/oauth_creds.json .gemini/.env
"""

_MACOS_HOME = """
    Library/Keychains Library/Cookies Library/HTTPStorages Library/Safari Library/Mail
    Library/Messages Library/Containers .zsh_sessions .bash_sessions
"""
_MACOS_SUPPORT = """
    Google/Chrome Chromium BraveSoftware Firefox Arc Signal Slack discord 1Password Bitwarden
    Code/User/globalStorage com.vercel.cli pypoetry/auth.toml pip/pip.conf sops/age
"""

_XDG = {
    "XDG_CONFIG_HOME": """
        git/credentials gh hub glab-cli gcloud doctl hcloud rclone helm/registry
        helm/repositories.yaml containers/auth.json sops/age op 1Password Bitwarden keepassxc
        pip/pip.conf pypoetry/auth.toml composer/auth.json pnpm/rc configstore netlify .wrangler
        google-chrome google-chrome-beta chromium BraveSoftware microsoft-edge vivaldi opera
        mozilla Signal Slack discord Code/User/globalStorage github-copilot anthropic
    """,
    "XDG_DATA_HOME": """
        keyrings kwalletd python_keyring pki gem/credentials uv/credentials com.vercel.cli
        fish/fish_history atuin opencode/auth.json
    """,
    "XDG_STATE_HOME": "bash/history zsh/history lesshst nvim/shada",
    "XDG_CACHE_HOME": "huggingface/token huggingface/stored_tokens git/credential",
}

_NAMED = """
    GNUPGHOME PASSWORD_STORE_DIR NETRC XAUTHORITY HISTFILE PGPASSFILE SOPS_AGE_KEY_FILE
    AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE AWS_WEB_IDENTITY_TOKEN_FILE AZURE_CONFIG_DIR
    CLOUDSDK_CONFIG GOOGLE_APPLICATION_CREDENTIALS KUBECONFIG DOCKER_CONFIG DOCKER_CERT_PATH
    REGISTRY_AUTH_FILE GH_CONFIG_DIR GLAB_CONFIG_DIR RCLONE_CONFIG TF_CLI_CONFIG_FILE
    NPM_CONFIG_USERCONFIG npm_config_userconfig HF_TOKEN_PATH
"""

_BELOW_NAMED = {
    "CARGO_HOME": "credentials credentials.toml",
    "GRADLE_USER_HOME": "gradle.properties",
    "COMPOSER_HOME": "auth.json",
    "HF_HOME": "token stored_tokens",
    "ZDOTDIR": ".zsh_history .zhistory",
    "CLAUDE_CONFIG_DIR": ".claude.json .credentials.json backups history.jsonl",
    "CODEX_HOME": "auth.json .credentials.json history.jsonl",
    "PI_CODING_AGENT_DIR": "auth.json mcp-auth.json",
}


def paths(home: str, environ: Mapping[str, str]) -> tuple[str, ...]:
    """Absolute paths, which need not exist. A variable adds to the default place."""
    found = _SYSTEM.split() + _below(home, _HOME)
    if host.SYSTEM == "macos":
        found += _below(home, _MACOS_HOME)
        found += _below(os.path.join(home, "Library/Application Support"), _MACOS_SUPPORT)
    for variable, names in _XDG.items():
        for directory in locations.xdg(variable, home, environ):
            found += _below(directory, names)
    for variable, names in _BELOW_NAMED.items():
        if moved := locations.named(variable, home, environ):
            found += _below(moved, names)
    for variable in _NAMED.split():
        # `HISTFILE=/dev/null` turns a file off, and `DOCKER_CONFIG=~` names more than a secret.
        found += [
            path
            for path in locations.listed(variable, home, environ)
            if not locations.within(path, "/dev") and not locations.within(home, path)
        ]
    return tuple(dict.fromkeys(found))


def _below(directory: str, names: str) -> list[str]:
    return [os.path.join(directory, name) for name in names.split()]
