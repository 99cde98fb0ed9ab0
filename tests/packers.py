"""Makes zip and tar files in memory. A member is a name, or a ZipInfo or TarInfo, and its bytes."""

import io
import tarfile
import zipfile

from harness import as_bytes


class Unseekable(io.BytesIO):
    """Makes zipfile write each member's sizes after its data."""

    def seek(self, *_):
        raise OSError("not seekable")


def zipped(*members, method=zipfile.ZIP_DEFLATED, streamed=False):
    out = Unseekable() if streamed else io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as packed:
        for name, content in members:
            packed.writestr(name, content)
    return out.getvalue()


def tarred(*members, compression="", form=tarfile.PAX_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=f"w:{compression}", format=form) as packed:
        for name, content in members:
            member = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
            member.size = len(as_bytes(content))
            packed.addfile(member, io.BytesIO(as_bytes(content)))
    return out.getvalue()


def tar_link(name, target, kind=tarfile.SYMTYPE):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, str(target)
    return member, b""


def flipped(data, at, bits=1):
    return data[:at] + bytes([data[at] ^ bits]) + data[at + 1:]
