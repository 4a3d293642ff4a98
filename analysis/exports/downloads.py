import tempfile

from django.conf import settings
from django.http import FileResponse

from analysis.exports.tables import Export, export_dictionary, export_table
from studies.permissions import Access


def download(access: Access, export: Export, *, dictionary: bool) -> FileResponse:
    """Written out first, so that an error cannot leave a download that looks whole."""
    file = tempfile.TemporaryFile(dir=settings.SCRATCH)  # noqa: SIM115
    try:
        if dictionary:
            export_dictionary(study=access.study, export=export, out=file)
        else:
            export_table(study=access.study, export=export, out=file, by=access.user)
    except BaseException:
        file.close()
        raise
    file.seek(0)
    name = export.file_name(access.study, dictionary=dictionary)
    return FileResponse(file, as_attachment=True, filename=name)
