// Package parse finds the records in CSV, JSON, XML, Avro, fixed-width, RADIUS detail and
// ASN.1 BER files, and the cells in each record.
//
// A file is read twice. Prescan goes through it once, settles whatever could reject
// it whole, and returns its Layout and the Blocks of whole records that it is made of.
// A Scanner then reads any block by itself, so blocks can be read in parallel and a
// batch can resume at any of them. A Binding turns a record's cells into typed values.
//
// Scan and Parse take one record at a time, and define what a file means. ScanInto and ParseAll
// do the same for a chunk of records. They have quick ways for the usual ones, and leave the rest to those two.
//
// To add an input format:
//
//  1. Write its parts in a file of its own, as radius.go does, and give it a case in formatOf.
//  2. Accept its name, and any settings that it needs, in profiles/format.go.
//     A name with no case there is read as CSV.
//  3. If a record can have several lines, say where one ends in the collector's endsRecord,
//     which decides what is new in a file that has grown, and tell lookup's expectedRows.
//  4. If a Layout has to be checked before its rejects are replayed, do so in the collector's Replay.
//  5. If an extension or the first bytes show the format, tell KindOf, and `weir init` in internal/cli/scaffold.
//
// A format that cannot be cut into blocks as it is stored gets a text from package decompress. Avro's has a
// record on each line, and a workbook's is CSV. Parquet's is JSON Lines, and it also gives its rows as a Table.
package parse
