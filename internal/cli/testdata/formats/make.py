"""Writes the same calls into written/, in each format and with other programs than Weir.

Needs lxml, fastavro with cramjam and backports.zstd, openpyxl, XlsxWriter, pyasn1, and LibreOffice.
"""
import csv
import os
import struct
import subprocess
import uuid
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import fastavro
import openpyxl
import xlsxwriter
from lxml import etree
from pyasn1.codec.ber import encoder
from pyasn1.type import tag, univ

os.chdir(os.path.join(os.path.dirname(os.path.abspath(__file__)), "written"))

CALLS = [
    {
        "id": f"{n:04}",
        "customer": ["Müller & Söhne", 'A "B" <C>', "plain"][n % 3],
        "start": datetime(2026, 3, 1, 22, 0, 1, tzinfo=timezone.utc) + timedelta(minutes=7 * n),
        "seconds": n * n,
        "charge": Decimal(n * n * 101 - 5000) / 10000 if n % 10 else None,
    }
    for n in range(1, 31)
]


def texts(call):
    start = call["start"].isoformat()
    return {name: "" if value is None else str(value) for name, value in {**call, "start": start}.items()}


with open("calls.csv", "w", encoding="utf-8", newline="") as file:
    rows = csv.DictWriter(file, list(CALLS[0]), lineterminator="\n")
    rows.writeheader()
    rows.writerows(map(texts, CALLS))


def write_xml(name, prefix, **options):
    ns, xsi = "urn:example:calls", "http://www.w3.org/2001/XMLSchema-instance"
    root = etree.Element(f"{{{ns}}}calls", nsmap={prefix: ns, "xsi": xsi})
    root.append(etree.Comment(" <call> "))
    for call in CALLS:
        element = etree.SubElement(root, f"{{{ns}}}call")
        for field, text in texts(call).items():
            child = etree.SubElement(element, f"{{{ns}}}{field}")
            if text:
                child.text = etree.CDATA(text) if prefix and field == "customer" else text
            else:
                child.set(f"{{{xsi}}}nil", "true")
    etree.ElementTree(root).write(name, xml_declaration=True, **options)


write_xml("latin1.xml", "c", encoding="ISO-8859-1", pretty_print=True)
write_xml("ascii.xml", None, encoding="us-ascii")
write_xml("utf16.xml", None, encoding="UTF-16")


def logical(kind, stored_as, **more):
    return {"type": stored_as, "logicalType": kind, **more}


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def write_avro(name, schema, records, codec="null"):
    with open(name, "wb") as file:
        fastavro.writer(file, schema, records, codec=codec, sync_interval=300, sync_marker=b"0123456789abcdef")


CALL = record(
    "Call", id="string", customer="string", start=logical("timestamp-millis", "long"), seconds="int",
    charge=["null", logical("decimal", "bytes", precision=10, scale=4)],
)
for codec in ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"]:
    write_avro(f"{codec}.avro", CALL, CALLS, codec)
write_avro("first_calls.avro", CALL, CALLS[:20])

NOON = datetime(2026, 7, 1, 12, 0, 0, 123456)
TYPES = {
    "big": ("long", 2**63 - 1),
    "single": ("float", 0.1),
    "double": ("double", 1e21),
    "flag": ("boolean", True),
    "raw": ("bytes", b"\x00\xff"),
    "kind": ({"type": "enum", "name": "Kind", "symbols": ["VOICE", "SMS"]}, "SMS"),
    "either": (["null", "long", "string"], "007"),
    "wide": (logical("decimal", "fixed", name="Wide", size=16, precision=38, scale=10),
             Decimal("-1234567890123456789012345678.0123456780")),
    "day": (logical("date", "int"), date(1969, 12, 31)),
    "time_ms": (logical("time-millis", "int"), time(1, 2, 3, 4000)),
    "time_us": (logical("time-micros", "long"), time(23, 59, 59, 999999)),
    "utc_us": (logical("timestamp-micros", "long"), NOON.replace(tzinfo=timezone.utc)),
    "utc_ns": (logical("timestamp-nanos", "long"), -1),
    "local_ms": (logical("local-timestamp-millis", "long"), NOON),
    "local_us": (logical("local-timestamp-micros", "long"), NOON),
    "local_ns": (logical("local-timestamp-nanos", "long"), 1782907200123456789),
    "uuid": (logical("uuid", "string"), uuid.UUID(int=1)),
    "packed_uuid": (logical("uuid", "fixed", name="Uuid", size=16), uuid.UUID(int=2).bytes),
    "party": (record("Party", number="string", place=["null", record("Place", cell="int")]),
              {"number": "0046", "place": None}),
    "tags": ({"type": "map", "values": "string"}, {"env": "prod", "app": "a"}),
    "credits": ({"type": "array", "items": record("Credit", amount=logical("decimal", "bytes", precision=5, scale=2))},
                [{"amount": Decimal("1.50")}, {"amount": Decimal("-0.25")}]),
}
write_avro("types.avro", record("Types", **{n: t for n, (t, _) in TYPES.items()}), [{n: v for n, (_, v) in TYPES.items()}])


def local(call):
    """Returns the call as a row in which all but the customer are a spreadsheet's numbers."""
    return [int(call["id"]), call["customer"], call["start"].replace(tzinfo=None), call["seconds"], call["charge"]]


# A title, an empty row and column, ids that a format pads, charges that one rounds, and a hidden sheet.
book = openpyxl.Workbook()
book.create_sheet("Empty")
book.create_sheet("Old").append(["id"])
book["Old"].sheet_state = "hidden"
sheet = book.active
sheet["B1"] = "Calls in March"
sheet.merge_cells("B1:F1")
sheet.append([])
sheet.append([None, *CALLS[0]])
for call in CALLS:
    sheet.append([None, *local(call)])
    sheet.cell(sheet.max_row, 2).number_format = "0000"
    sheet.cell(sheet.max_row, 6).number_format = "0.0"
book.save("openpyxl.xlsx")

with xlsxwriter.Workbook("xlsxwriter.xlsx", {"date_1904": True, "constant_memory": True}) as book:
    sheet = book.add_worksheet()
    formats = [book.add_format({"num_format": f}) for f in ["0000", "@", "dd/mm/yy", "#,##0", "0.00 [$€-407]"]]
    sheet.write_row(0, 0, list(CALLS[0]))
    for row, call in enumerate(CALLS, 1):
        for column, value in enumerate(local(call)):
            sheet.write(2 * row, column, value, formats[column])

# Neither of these two programs works out a formula, so LibreOffice has to.
book = openpyxl.Workbook()
sheet = book.active
sheet.title = "Usage"
for row in [
    ["customer", "day", "units", "amount", "note"],
    ["two\nlines", date(2026, 3, 1), 1.234, "=0.1+0.2", "=1/0"],
    ["merged", "02.03.2026", 2, "1.000,5"],
    [None, date(2026, 3, 3), 4, 0.25],
    ["error", date(2026, 3, 4), 8, "=NA()"],
    [8901410321111851073, date(2026, 3, 5), 16, 1],
    ["fee", date(2026, 3, 6), 32, 5],
    ["fee", date(2026, 3, 7), 64, None],
    ["Summe", None, "=SUM(C2:C8)"],
]:
    sheet.append(row)
sheet.merge_cells("A3:A4")
sheet.merge_cells("D7:D8")
sheet = book.create_sheet("Prices")
for row in [["Price list"], [], ["prefix", "from", "price"], [46, date(2026, 1, 1), 0.1], [46, date(2026, 3, 2), "=C4*3"]]:
    sheet.append(row)
sheet["A4"].number_format = sheet["A5"].number_format = "0000"
sheet = book.create_sheet("Tiers")
for row in [["plan", "up_to", "price"], ["basic", 100, 0], [None, None, 0.07]]:
    sheet.append(row)
sheet.merge_cells("A2:A3")
book.save("uncalculated.xlsx")
subprocess.run(["soffice", "--headless", "--convert-to", "xlsx", "--outdir", "saved", "uncalculated.xlsx"], check=True)
os.rename("saved/uncalculated.xlsx", "libreoffice.xlsx")
os.rmdir("saved")

with xlsxwriter.Workbook("zeros.xlsx") as book:
    sheet = book.add_worksheet()
    sheet.write_row(0, 0, ["prefix", "from", "price"])
    sheet.write_row(1, 0, ["0046", "2026-01-01", "=1+1"])


def tagged(kind, number, form=tag.tagFormatSimple):
    return kind.subtype(implicitTag=tag.Tag(tag.tagClassContext, form, number))


def cdr(n, call):
    """Returns a record behind its header. Every other one is of release 15, and of indefinite length."""
    value = tagged(univ.Sequence(), 79, tag.tagFormatConstructed)
    for number, (field, text) in enumerate(texts(call).items()):
        part = univ.Integer(call[field]) if field == "seconds" else univ.OctetString(text.encode())
        value.setComponentByPosition(number, tagged(part, number))
    content = encoder.encode(value, defMode=n % 2 == 0)
    return struct.pack(">H", len(content)) + (b"\xe2\x27\x05" if n % 2 else b"\xc2\x27") + content


records = b"".join(cdr(n, call) for n, call in enumerate(CALLS))
node = b"\xff" * 4 + bytes(10) + b"\xff\xff" + bytes([10, 0, 0, 1])
with open("3gpp.dat", "wb") as file:
    file.write(struct.pack(">IIBB8xIIB20sBHHB", 53 + len(records), 53, 0xE2, 0xC2, len(CALLS), 77, 0, node, 0, 0, 0, 5))
    file.write(records)
