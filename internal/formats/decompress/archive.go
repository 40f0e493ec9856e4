package decompress

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"example.com/weir/profiles"
)

const (
	maxMembers   = 100_000 // folders included
	maxNameBytes = 1024
	maxLinkHops  = 8
)

var archiveEndings = []string{".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.zst", ".tar.zstd"}

var (
	errNested = errors.New("this archive is inside another, or stands where one file is needed; unpack it")
	errTwice  = errors.New("the archive holds different files of this name, and nothing says which counts; " +
		"pack it again with one of them, or with a name for each")
	errTooMany  = fmt.Errorf("the archive has over %d members; unpack it, or split it", maxMembers)
	errLongName = fmt.Errorf("a member's name has over %d bytes; pack it again with a shorter one", maxNameBytes)
)

// IsArchive reports whether a name is that of a zip or a tar.
func IsArchive(name string) bool {
	return slices.ContainsFunc(archiveEndings, func(ending string) bool {
		return strings.EqualFold(name[max(0, len(name)-len(ending)):], ending)
	})
}

// Member is a file in an archive.
type Member struct {
	// Name is its path in the archive: valid UTF-8, with no "..", and no slash at its start.
	Name string
	// Offset and Size say where its bytes are, in what Unpack has written.
	Offset, Size int64
	// Hash is of those bytes.
	Hash xxh3.Uint128
	// Err is why it cannot be read.
	Err error

	linkTo string // a path as Name is
}

// Unpack writes the bytes of all files in an archive, one after another, and returns them in name order.
// A fault of one member is its Err. An error means that the archive is not whole, so that none may be used.
func Unpack(name string, file io.ReaderAt, size int64, f *profiles.Format, to io.Writer) ([]Member, error) {
	times := cmp.Or(f.MaxExpansion, defaultMaxExpansion)
	u := &unpacker{
		to:      bufio.NewWriterSize(to, 256<<10),
		buffer:  make([]byte, 32<<10),
		times:   times,
		limit:   max(freeBytes, size*int64(times)),
		members: map[string]Member{},
		folders: map[string]bool{".": true},
	}
	var err error
	if IsZip(name) {
		err = u.unpackZip(file, size)
	} else {
		err = u.unpackTar(compressionOf(name), file, size)
	}
	if err = cmp.Or(u.to.Flush(), err); err != nil {
		return nil, err
	}
	return u.followLinks()
}

// unpacker is the part of Unpack that is the same for all kinds of archive.
type unpacker struct {
	to      *bufio.Writer
	buffer  []byte
	written int64

	times    int
	limit    int64 // of expanded
	expanded int64 // the sizes of the members so far
	count    int

	members map[string]Member
	folders map[string]bool
}

// admit counts a member against the limits, before it is read.
func (u *unpacker) admit(name string, size int64) error {
	u.count++
	switch {
	case u.count > maxMembers:
		return errTooMany
	case len(name) > maxNameBytes:
		return errLongName
	}
	return u.expand(size)
}

func (u *unpacker) expand(size int64) error {
	if size < 0 || size > u.limit-u.expanded {
		return errExpands(u.times)
	}
	u.expanded += size
	return nil
}

// store writes a member's bytes. It returns an error only if writing fails.
func (u *unpacker) store(name string, content io.Reader) (Member, error) {
	m := Member{Name: name, Offset: u.written}
	var hash xxh3.Hasher
	m.Size, m.Err = io.CopyBuffer(io.MultiWriter(u.to, &hash), content, u.buffer)
	m.Hash = hash.Sum128()
	u.written += m.Size
	_, err := u.to.Write(nil) // which repeats an earlier error
	return m, err
}

// add enters a member. Of two that have the same name and the same bytes, it keeps one.
func (u *unpacker) add(m Member) {
	if earlier, twice := u.members[m.Name]; twice {
		if earlier.linkTo == "" && m.linkTo == m.Name { // as tar stores a file that it is given twice
			return
		}
		if earlier.Hash != m.Hash || earlier.linkTo != m.linkTo {
			m.Err = errTwice
		}
		m.Err = cmp.Or(earlier.Err, m.Err)
	}
	u.members[m.Name] = m
	u.addFolder(path.Dir(m.Name))
}

func (u *unpacker) addFolder(name string) {
	for ; !u.folders[name]; name = path.Dir(name) {
		u.folders[name] = true
	}
}

// addSymlink enters a link whose target is a path from the link's own folder.
func (u *unpacker) addSymlink(name, target string) {
	to := path.Join(path.Dir(name), escapeName(target[:min(len(target), maxNameBytes+1)]))
	if path.IsAbs(target) {
		to = "/" // which no member is
	}
	u.add(Member{Name: name, linkTo: to})
}

// followLinks returns the members. A link to a file has that file's bytes, and one to a folder is left out.
func (u *unpacker) followLinks() (members []Member, _ error) {
	for _, name := range slices.Sorted(maps.Keys(u.members)) {
		m := u.members[name]
		isLink := m.linkTo != ""
		for range maxLinkHops {
			if target, found := u.members[m.linkTo]; found && m.Err == nil {
				m = target
			}
		}
		m.Name = name
		switch {
		case m.Err != nil:
		case u.folders[m.linkTo]:
			continue
		case m.linkTo != "":
			m.Err = errors.New("it is a link to a file that the archive does not hold; pack that file itself")
		case isLink:
			if err := u.expand(m.Size); err != nil {
				return nil, err
			}
		}
		members = append(members, m)
	}
	return members, nil
}

// memberName returns a path that stays within its archive.
func memberName(stored string) string {
	return cmp.Or(path.Clean("/" + escapeName(stored))[1:], "-")
}

// escapeName writes each byte that is not printable UTF-8 as %XX, so that names in any encoding stay apart.
func escapeName(name string) string {
	var escaped strings.Builder
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		if (r == utf8.RuneError && size == 1) || unicode.IsControl(r) {
			size = 1
			fmt.Fprintf(&escaped, "%%%02X", name[0])
		} else {
			escaped.WriteString(name[:size])
		}
		name = name[size:]
	}
	return escaped.String()
}
