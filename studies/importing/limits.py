"""How large an import may be. Each limit is well above real use."""

MAX_UPLOAD_BYTES = 20 * 2**30
MAX_UNPACKED_BYTES = 50 * 2**30
# A workbook's shared text is held in memory.
MAX_WORKBOOK_BYTES = 2**30
MAX_FILES = 1_000_000
MAX_CELL_CHARACTERS = 5_000_000
# A row of delimited text, a line of JSON, or one note's file with its pictures.
MAX_RECORD_BYTES = 64 * 2**20
# The most that Excel keeps of a text.
EXCEL_CELL = 32_767
MAX_COLUMNS = 2000
MAX_ID_LENGTH = 200
# More than a worksheet has rows.
MAX_EMPTY_ROWS = 2_000_000


def in_words(size: int) -> str:
    return f"{size // 2**30} GiB" if size >= 2**30 else f"{size // 2**20} MiB"
