import base64
import hashlib

# Among a board's pinned keys, the name of its own. The others are jump hosts'.
BOARD = "board"


def key_fingerprint(key: str) -> str:
    """As `ssh-keygen -l` prints it."""
    digest = hashlib.sha256(base64.b64decode(key.split()[1])).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")
