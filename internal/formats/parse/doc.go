// Package parse finds the records in CSV, JSON, fixed-width, RADIUS detail and
// ASN.1 BER files, and the cells in each record.
//
// A file is read twice. Prescan goes through it once, settles whatever could reject
// it whole, and returns its Layout and the Blocks of whole records that it is made of.
// A Scanner then reads any block by itself, so blocks can be read in parallel and a
// batch can resume at any of them. A Binding turns a record's cells into typed values.
//
// To add an input format:
//
//  1. Write its parts in a file of its own, as radius.go does, and give it a case in formatOf.
//  2. Accept its name, and any settings that it needs, in profiles/format.go.
//  3. If an extension or the first bytes show the format, tell KindOf, and `weir init` in internal/cli/scaffold.
//
// A format that is easier to convert than to parse can be turned into JSON Lines in
// package decompress instead, as Parquet is.
package parse
