"""An archive as plain bytes, so that a mutation changes its files and not just its checksums."""

import io
import re
import zipfile
from collections.abc import Mapping

_NAME = re.compile(rb"\n==> ([\w./\[\]-]{1,60}) <==\n")


def bundled(files: Mapping[str, bytes]) -> bytes:
    return b"".join(f"\n==> {name} <==\n".encode() + content for name, content in files.items())


def unzipped(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return bundled({name: archive.read(name) for name in archive.namelist()})


def zipped(bundle: bytes, compression: int = zipfile.ZIP_STORED) -> bytes:
    pieces, out = _NAME.split(bundle), io.BytesIO()
    with zipfile.ZipFile(out, "w", compression) as archive:
        for name, content in dict(zip(pieces[1::2], pieces[2::2], strict=True)).items():
            archive.writestr(zipfile.ZipInfo(name.decode()), content, compression)
    return out.getvalue()
