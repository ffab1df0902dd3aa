"""Authors' files, from a pinned commit or a local copy of it, checked against their checksums."""

import hashlib
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from recbole_cdr_curio.core.errors import DataError


@dataclass(frozen=True)
class Origin:
    credit: str
    url: str
    checksums: dict[str, str]  # SHA-256, or "blob:" and git's id of the file

    def fetch(self, file: str, copy: Path | None) -> bytes:
        content = _local(copy, file) if copy else self._download(file)
        expected = self.checksums[file]
        # On Windows, git checks text out with CRLF.
        for spelling in (content.replace(b"\r\n", b"\n"), content):
            found = hashlib.sha256(spelling).hexdigest()
            if expected.startswith("blob:"):
                found = "blob:" + hashlib.sha1(b"blob %d\0" % len(spelling) + spelling).hexdigest()
            if found == expected:
                return spelling
        raise DataError(
            f"{file} is not the published file: its checksum is {found[:12]}, not {expected[:12]}. "
            "Fetch it again; with --from, check that the folder is this paper's."
        )

    def _download(self, file: str) -> bytes:
        import pooch

        with TemporaryDirectory() as folder:
            path = Path(folder) / "download"
            try:
                pooch.HTTPDownloader(progressbar=sys.stderr.isatty())(self.url + file, path, None)
            except OSError as error:
                raise DataError(
                    f"Could not download {self.url}{file} ({type(error).__name__}). Try again, or "
                    "give a copy of the authors' dataset folder with --from."
                ) from None
            return path.read_bytes()


def _local(copy: Path, file: str) -> bytes:
    for path in (copy / file, copy / Path(file).name):
        if path.is_file():
            return path.read_bytes()
    raise DataError(
        f"{copy / file} is missing. --from takes the authors' folder that holds {file}."
    )
