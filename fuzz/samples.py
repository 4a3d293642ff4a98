"""Sound inputs, for mutation to start from."""

import base64
import gzip
import io
import json
import zipfile
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from fuzz.bundles import bundled, unzipped, zipped
from screening.learning.linear import SIZE, LinearModel

# In cells, where it stands for patient text.
SECRET = b"zqsecret"

NOTE = (
    b"HPI:\n\nDr. Lane (Jumpstart guide) saw her, MRN 00123. No cough; denies wheezing.\r\n"
    b"IgE was 1,340 (ref <100), FEV1 2.1 L (62%).\n\nFAMILY HISTORY: mother in hospice.\n"
    b"Plan:\n- if worse, follow-\nup on goals of care 5mg\n"
)
TERMS = [
    term + b"\n" + NOTE
    for term in (
        b'(@lung OR "goals of care") AND NOT fever OR follow-up 5 mg',
        b"IgE >= 1,000 OR FEV1 < 70% OR cough WITHIN 4 words of wheez*",
        b'section:"family history" /hosp[a-z]+/ OR type:progress mother NEAR/3 hospice',
    )
]
CRITERIA = [
    b"episode: all of (cough, any of (wheeze, not fever)) in the same note # why\n"
    b"case: at least 2 of (episode again between 2 weeks and 3 years later,\n"
    b"  fever in the same section, cough)\n"
]
FIELD_LINES = [
    b"120\nSystolic: number; from 50; to 300; hit below 140\nRemark: text; optional",
    b"home\nSetting: choice; of clinic, home; hit if home",
    b"2021-06-30\nEvent date: date",
]
DATES = [
    b"01/02/21\n25/03/21 11:30 PM\n4.5.2021",
    b"2021-01-05T23:30:00-08:00\n05JAN2021\nTue, Jan 5th, 2021\n44201.5\n1609804800000\n20210105",
]
HTML = b"<html><title>x</title><p>Na<130 &amp; &#233;<br><pre> a\n b</pre><!-- c --><img></html>"
RTF = rb"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0\fcharset0 A;}}\uc1 caf\'e9 \u-10179?\par{\pict 0}}"
MASKED = [b"Jumpstart guide,00123,jumpstart,arm b\n" + NOTE]

STUDY = b"""
slug = "trial"
name = "Trial"
data_through = 2022-01-01
mask_terms = ["Jumpstart"]
idle_minutes = 2

[[outcomes]]
key = "goc"
codebook = "Say **yes** to a talk."
terms = ["hospice", "@lung"]
concepts = { lung = ["cough"] }
cues = { negated = ["sin"] }
drop = ["negated"]
fields = ["Remark: text; optional"]
window = [0, 30]
eligible = { author_role = ["MD"] }
threshold = 0.5
seed = 1

[outcomes.phenotype]
mentions = { said = "hospice" }
codes = { asthma = "ICD-9-CM: 493.x" }
candidates = ["any of (said, asthma)"]
criteria = "case: said"
categories = ["definite", "none"]
near = { age = 5 }
specificity = 0.9
"""

ROSTER = b"patient_id,index_date,end_date,arm,age\n" + b"".join(
    b"p%d,2021-01-01,2021-12-31,%c,%d\n" % (n, b"AB"[n % 2], 50 + n) for n in range(1, 9)
)
NOTES = b"patient_id,note_id,note_date,author_role,text\n" + b"".join(
    b'p%d,n%d,2021-01-1%d,MD,"Hospice, ""%s""\nyes"\n' % (n, n, n, SECRET) for n in range(1, 7)
)
TABLES = {
    "roster": ROSTER,
    "notes": b"patient_id,note_id,line,version,note_date,author_role,text\n"
    b"p1,a,1,1,2021-01-02,MD,%s\np1,a,2,1,2021-01-02,MD,two\np2,b,1,2,2021-01-03,MD,c\n" % SECRET,
    "codes": b"patient_id,code_date,system,code\np1,2021-01-02,ICD-9-CM,493.9\n",
    "features": b"patient_id,visits,asthma\np1,3,0\np2,1.5,\n",
    "labels": b"label,patient_id,onset_date,note_id,start,end\n1,p1,2021-01-02,,,\n0,,,n2,0,7\n",
    "scores": b"note_id,start,end,score\nn1,0,7,0.9\nn2,0,7,0.1\n",
}
DELIMITED = [
    NOTES,
    NOTES.replace(b",", b"\t").decode().encode("utf-16"),
    b"A title\n\nMRN|Date|Note\n---|---|---\n1|25/01/21|%s \x92\n(1 row)\n" % SECRET,
]
JSON_LINES = [
    b'{"patient_id": 1, "note_date": "2021-01-02", "text": "%s \\ud83d\\ude00", "a": [1.0]}\n'
    % SECRET
]
EPIC = bundled(
    {
        "HNO_NOTE_TEXT.tsv": b"NOTE_ID\tLINE\tNOTE_TEXT\n1\t1\t%s\n1\t2\ttwo\n" % SECRET,
        "HNO_INFO.tsv": b"NOTE_ID\tPAT_ENC_CSN_ID\tCONTACT_DATE\n1\t7\t1/25/21\n2\t7\t1/26/21\n",
        "PAT_ENC.tsv": b"PAT_ENC_CSN_ID\tPAT_ID\n7\tp1\n",
    }
)
INDEXED = bundled(
    {
        "index.csv": b"file,patient_id,note_date\na.txt,p1,2021-01-02\nb,p1,2021-01-03\n",
        "notes/a.txt": SECRET,
        "notes/b.html": HTML,
    }
)
ARCHIVES = [
    zipped(bundled({"notes.csv.gz": gzip.compress(NOTES, mtime=0)})),
    *(zipped(INDEXED, way) for way in (zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)),
]


def fhir() -> list[bytes]:
    about = {"id": "1", "subject": {"reference": "Patient/p1"}}
    forms = [
        {"contentType": f"{kind}; charset=utf-8", "data": base64.b64encode(text).decode()}
        for kind, text in (("text/plain", SECRET), ("text/html", HTML))
    ]
    resources: dict[str, dict[str, Any]] = {
        "DocumentReference": {"date": "2021-01-02", "content": [{"attachment": forms[0]}]},
        "DiagnosticReport": {"issued": "2021-01-02", "presentedForm": forms, "conclusion": "No"},
        "Patient": {"identifier": [{"type": {"coding": [{"code": "MR"}]}, "value": "7"}]},
        "Condition": {
            "recordedDate": "2021-01-02",
            "code": {"coding": [{"system": "s", "code": "c"}]},
        },
    }
    return [json.dumps({"resourceType": k} | about | v).encode() for k, v in resources.items()]


def _frame() -> pd.DataFrame:
    cells = {"patient_id": [1, 2], "note_date": date(2021, 1, 25), "text": SECRET.decode()}
    return pd.DataFrame(cells | {"dose": np.float32(0.7), "signed": pd.Timestamp(0)})


def workbook() -> bytes:
    _frame().to_excel(out := io.BytesIO(), index=False, engine="xlsxwriter")
    return unzipped(out.getvalue())


def parquet() -> bytes:
    return _frame().to_parquet(compression=None)


def linear_model() -> bytes:
    ones = np.ones((2, SIZE), np.float32)
    return LinearModel(ones, ones, 0.5).to_bytes()
