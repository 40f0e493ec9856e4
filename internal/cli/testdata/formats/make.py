"""Writes the same calls into written/, in each format and with other programs than Weir.

Needs lxml, fastavro with cramjam and backports.zstd, openpyxl, XlsxWriter, and LibreOffice.
"""
import csv
import os
from datetime import datetime, timedelta, timezone
from decimal import Decimal

from lxml import etree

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
