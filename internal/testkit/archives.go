package testkit

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"strings"
)

// Pack returns a zip, a tar or a tar.gz, as its name says. The members are pairs of a name and a text.
// A zip stores them as they are, so that a test can damage one.
func Pack(name string, members ...string) string {
	var file bytes.Buffer
	var err error
	switch {
	case strings.HasSuffix(name, ".zip"):
		err = packZip(&file, members)
	case strings.HasSuffix(name, "gz"):
		w := gzip.NewWriter(&file)
		err = errors.Join(packTar(w, members), w.Close())
	default:
		err = packTar(&file, members)
	}
	if err != nil {
		panic(err) // memory takes every write, so a name is at fault
	}
	return file.String()
}

func packZip(to io.Writer, members []string) error {
	w := zip.NewWriter(to)
	for member := range slices.Chunk(members, 2) {
		content, err := w.CreateHeader(&zip.FileHeader{Name: member[0]})
		if err == nil {
			_, err = io.WriteString(content, member[1])
		}
		if err != nil {
			return err
		}
	}
	return w.Close()
}

func packTar(to io.Writer, members []string) error {
	w := tar.NewWriter(to)
	for member := range slices.Chunk(members, 2) {
		err := w.WriteHeader(&tar.Header{Name: member[0], Size: int64(len(member[1])), Mode: 0o644})
		if err == nil {
			_, err = io.WriteString(w, member[1])
		}
		if err != nil {
			return err
		}
	}
	return w.Close()
}
