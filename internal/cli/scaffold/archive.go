package scaffold

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"slices"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/connect/source/files"
	"example.com/weir/internal/formats/decompress"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/profiles"
)

// find decides which file is the sample, and what collect.from is. Of an archive it takes the largest member,
// preferring those whose names give a format, and collects the members that end as that one does.
func (s *sample) find() error {
	s.name, s.from = s.path, s.path
	s.files = files.NewLocation(&profiles.Workflow{}, os.TempDir())
	info, err := os.Stat(s.path)
	if err != nil || !info.Mode().IsRegular() {
		return cmp.Or(err, errors.New("this is not a file; name one sample file"))
	}
	if !decompress.IsArchive(s.path) {
		return nil
	}
	members, err := s.files.Members(context.Background(), s.path)
	if err != nil {
		return err
	}
	named := slices.DeleteFunc(slices.Clone(members), func(m decompress.Member) bool {
		return parse.KindOf(source.Uncompressed(m.Name)) == ""
	})
	candidates := members
	if len(named) > 0 {
		candidates = named
	}
	largest := slices.MaxFunc(candidates, func(a, b decompress.Member) int { return cmp.Compare(a.Size, b.Size) }).Name
	s.name += "/" + largest
	if plain := source.Uncompressed(largest); len(members) > 1 && len(named) > 0 {
		s.from = s.path + "/**/*" + path.Ext(plain) + largest[len(plain):]
	}
	return nil
}
