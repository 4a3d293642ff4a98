from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from studies.importing.files import File
from studies.importing.tables import Row, Table, cell_text
from studies.refusal import Refusal

_ROWS_AT_A_TIME = 256


@contextmanager
def _damage_refused() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError):
        raise Refusal(
            "The Parquet file is damaged or cut short, or its text is not UTF-8."
        ) from None


def _texts(column: pa.Array) -> list[str]:
    if pa.types.is_timestamp(column.type):
        # Python's own times stop at microseconds. The zone, and so the calendar day, is kept.
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    elif column.type == pa.float32():
        # As printed: widened, 0.7 would fall just under a threshold of 0.7.
        column = column.cast(pa.string()).cast(pa.float64())
    return [cell_text(value) for value in column.to_pylist()]


@contextmanager
def _opened(file: File) -> Iterator[pq.ParquetFile]:
    """Only while it is read: a folder may have more parts than a process may have open."""
    with ExitStack() as stack, _damage_refused():
        # Without a buffer size, a whole row group is read at once, and it may be the whole file.
        yield pq.ParquetFile(file.seekable(stack), buffer_size=2**20, pre_buffer=False)


def read_parquet(file: File) -> Table:
    def rows() -> Iterator[Row]:
        number = 0
        with _opened(file) as source:
            for batch in source.iter_batches(_ROWS_AT_A_TIME, use_threads=False):
                for cells in zip(*map(_texts, batch.columns), strict=True):
                    number += 1
                    yield number, list(cells)
                file.fraction = number / source.metadata.num_rows

    with _opened(file) as source:
        return Table(file.name, source.schema_arrow.names, rows)
