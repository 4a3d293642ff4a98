from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from analysis.exports.columns import Sheet
from studies.batches import batched

_TYPES = {
    "text": pa.string(),
    "integer": pa.int64(),
    "number": pa.float64(),
    "date": pa.date32(),
    "datetime": pa.timestamp("s", "UTC"),
}


def write(sheet: Sheet, out: IO[bytes]) -> int:
    schema = pa.schema(
        pa.field(column.name, _TYPES[column.kind], metadata={"description": column.meaning})
        for column in sheet.columns
    )
    texts, number = sheet.positions("text"), 0
    groups = batched(
        sheet.rows, lambda row: sum(len(row[n] or "") for n in texts), limit=2**25, max_rows=100_000
    )
    with pq.ParquetWriter(out, schema) as writer:
        for rows in groups:
            writer.write_batch(pa.record_batch(list(map(list, zip(*rows, strict=True))), schema))
            number += len(rows)
    return number
