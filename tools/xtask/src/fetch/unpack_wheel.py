"""Copies the files that match a glob out of a folder's wheels, without their directories."""

import sys
from pathlib import Path
from zipfile import ZipFile

pattern, wheels, destination = sys.argv[1:]
copied = 0
for wheel in Path(wheels).glob("*.whl"):
    with ZipFile(wheel) as archive:
        for member in archive.infolist():
            path = Path(member.filename)
            if path.match(pattern) and not member.is_dir():
                Path(destination, path.name).write_bytes(archive.read(member))
                copied += 1
if not copied:
    sys.exit(f"the wheel has no file named {pattern}")
