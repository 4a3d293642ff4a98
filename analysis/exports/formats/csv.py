import csv
import io
import re
from typing import IO, Any

from analysis.exports.columns import Sheet

# A spreadsheet runs a cell that starts like this as a formula. A plain negative number is safe.
_FORMULA = re.compile(r"(?!-\d+(?:\.\d+)?\Z)(?:\s*[=+\-@]|[\t\r])")


def write(sheet: Sheet, out: IO[bytes]) -> int:
    # Excel needs the byte-order mark to read UTF-8.
    text = io.TextIOWrapper(out, encoding="utf-8-sig", newline="")
    writer = csv.writer(text)
    writer.writerow(column.name for column in sheet.columns)
    texts, times = sheet.positions("text"), sheet.positions("datetime")
    number = 0
    for row in sheet.rows:
        cells: list[Any] = list(row)
        for n in texts:
            if cells[n] and _FORMULA.match(cells[n]):
                cells[n] = "'" + cells[n]
        for n in times:
            cells[n] = cells[n].strftime("%Y-%m-%dT%H:%M:%SZ")
        writer.writerow(cells)
        number += 1
    text.detach()
    return number
