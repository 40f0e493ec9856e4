package decompress

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
)

const (
	tarBlockBytes = 512
	// Two of GNU tar's types of entry, which package tar has no names for.
	tarLabel      = 'V'
	tarFolderList = 'D'
)

// unpackTar reads to the very end, as only that shows that the tar is whole and that its checksum is right.
func (u *unpacker) unpackTar(packing string, file io.ReaderAt, size int64) error {
	plain, err := uncompress(packing, bufio.NewReaderSize(io.NewSectionReader(file, 0, size), 64<<10), size)
	packing = cmp.Or(packing, "tar")
	if err != nil {
		return explain(packing, err)
	}
	defer func() { _ = plain.Close() }() // Read has told of any damage
	stream := &boundedReader{Reader: plain, packing: packing, times: u.times, left: u.limit}
	archive := tar.NewReader(stream)
	for {
		before := u.limit - stream.left
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			padding := -before & (tarBlockBytes - 1)
			return checkTarEnd(stream, u.limit-stream.left-before-padding)
		}
		if err == nil {
			err = u.addTarred(header, archive)
		}
		if errors.Is(err, tar.ErrHeader) {
			return errors.New("the tar file is damaged, is no tar, or is compressed otherwise than its name says")
		}
		if err != nil {
			return explain("tar", err)
		}
	}
}

// addTarred reads all of a member.
func (u *unpacker) addTarred(header *tar.Header, content io.Reader) error {
	if err := u.admit(header.Name, header.Size); err != nil {
		return err
	}
	name := memberName(header.Name)
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		m, err := u.store(name, content)
		u.add(m)
		return cmp.Or(err, m.Err)
	case tar.TypeLink:
		u.add(Member{Name: name, linkTo: memberName(header.Linkname)})
	case tar.TypeSymlink:
		u.addSymlink(name, header.Linkname)
	case tar.TypeDir, tarFolderList:
		u.addFolder(name)
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo, tar.TypeXGlobalHeader, tarLabel:
	default:
		return fmt.Errorf("%q is no whole file, but an entry of type %q; unpack the tar", name, header.Typeflag)
	}
	_, err := io.Copy(io.Discard, content)
	return err
}

// checkTarEnd takes how many zeros have followed the last member, and the rest of the stream.
// Package tar also takes it for the end if the stream just stops after a member.
func checkTarEnd(rest io.Reader, zeros int64) error {
	if zeros < 2*tarBlockBytes {
		return explain("tar", io.ErrUnexpectedEOF)
	}
	buffer := make([]byte, 32<<10)
	for {
		n, err := rest.Read(buffer)
		switch {
		case bytes.Count(buffer[:n], []byte{0}) < n:
			return errors.New("more data follows the end of the tar, so it is damaged or is several joined; " +
				"have each sent as a file of its own")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}
