"""Which files outside a repository are the machine's. If they counted, every machine would have another agent."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from truebar.identity.variables import is_dotenv
from truebar.lazy_regex import lazy_regex

_SYSTEM = (
    "/etc /proc /sys /dev /run /boot /bin /sbin /lib /lib64 /snap /nix /usr /usr/local /usr/share /var /var/lib"
    " /opt/homebrew /opt/hostedtoolcache /System /Library /Applications /private/etc /private/var ~/Library ~/AppData"
)
_SYSTEM_VARIABLES = ("SYSTEMROOT", "PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMDATA")
_TEMPORARY_VARIABLES = ("TMPDIR", "TEMP", "TMP")
_NAMES_A_PLACE = lazy_regex(r"(?i)^XDG_|^HF_HOME$|^KUBECONFIG$|^AWS_|(^|_)(CACHE|CERTS?|CA|CREDENTIALS?|NETRC)(_|$)")
_FOLDER = lazy_regex(r"(?i)\..*|(.*[-_])?(caches?|te?mp|secrets?|certs?|credentials?)|nltk_data|lost\+found")
_FILE = lazy_regex(
    r"(?i)\..*|.*\.(pem|crt|cer|key|p12|pfx|jks|pub|lock|pid|sock|tmp|cache)|id_(rsa|ecdsa|ed25519)"
    r"|(.*[-_.])?(cache|credentials?|secrets?|token|password|key|service[-_]?account)(\.(json|ya?ml|toml|txt|ini))?"
)


class Machine:
    """Seen from the project at `root`, whose neighbours are not the machine's even if it is kept in /tmp or /var."""

    def __init__(self, root: Path, environment: Mapping[str, str]) -> None:
        self._root = root
        self._temporary = _places("/tmp", "/var/tmp", *(environment.get(name, "") for name in _TEMPORARY_VARIABLES))
        self._system = _places(*_SYSTEM.split(), *(environment.get(name, "") for name in _SYSTEM_VARIABLES))
        named = (value for name, value in environment.items() if _NAMES_A_PLACE.search(name))
        self._named = _places(sys.prefix, sys.base_prefix, *named)

    def has(self, file: Path) -> bool:
        shared = next((folder for folder in file.parents if self._root.is_relative_to(folder)), Path(file.anchor))
        places = {file, *file.parents}
        if places.difference(shared.parents) & self._system or file.parent in self._temporary:
            return True
        if places.difference(shared.parents, [shared]) & (self._temporary | self._named):
            return True
        *folders, name = file.relative_to(shared).parts or [""]
        return any(map(_FOLDER.fullmatch, folders)) or bool(_FILE.fullmatch(name) and not is_dotenv(name))


def _places(*paths: str) -> set[Path]:
    whole = list(filter(os.path.isabs, map(os.path.expanduser, paths)))
    return {*map(Path, whole), *(Path(os.path.realpath(path)) for path in whole)}
