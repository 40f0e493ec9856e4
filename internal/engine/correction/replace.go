package correction

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
)

// A new version takes the places of the old one in its batch, as the order of files decides which duplicate wins.
// The old files are set aside at the end of that batch, and count again if the new ones are backed out.

// replace puts some files in the places of others. Its number tells it from the request's other replacements.
func (a *amendment) replace(r *collector.Replacement, number int) error {
	a.addCause(catalog.Replace)
	beside, err := a.besideOf(r)
	if err != nil {
		return err
	}
	delivery, err := a.deliveryOf(r, beside)
	if err != nil {
		return err
	}
	delivery = cmp.Or(delivery, fmt.Sprint(a.own(), ".", number))
	vacant, err := a.setAside(r, delivery)
	if err != nil {
		return err
	}
	host := a.hostOf(r, vacant, beside)
	files, err := a.edit(host)
	vacant = slices.DeleteFunc(vacant, func(f placed) bool { return f.Batch != host })
	for _, arrived := range r.New {
		f := &catalog.File{
			Name: arrived.Name, Content: arrived.Content, DuplicateOf: arrived.DuplicateOf,
			Feeder: arrived.Feeder, Spool: arrived.Spool, Copy: arrived.Copy,
		}
		f.Delivery = delivery
		if f.DuplicateOf == "" {
			delete(a.gone, f.Content)
		}
		if len(vacant) == 0 {
			files = append(files, f)
			continue
		}
		i := max(0, slices.IndexFunc(vacant, func(old placed) bool { return old.Name == f.Name }))
		if old := files[vacant[i].Index]; isSetAside(old) {
			files = append(files, old)
		}
		files[vacant[i].Index] = f
		vacant = slices.Delete(vacant, i, i+1)
	}
	a.edited[host] = files
	return err
}

// deliveryOf returns that of the files which the new ones join or are written over, if they have one.
func (a *amendment) deliveryOf(r *collector.Replacement, beside *placed) (string, error) {
	if beside != nil && beside.Delivery != "" {
		return beside.Delivery, nil
	}
	for i := 0; r.Overwrites && i < len(r.Old); i++ {
		version, err := a.versionWith(r.Old[i])
		if err != nil {
			return "", err
		}
		if version != nil && version[0].Delivery != "" {
			return version[0].Delivery, nil
		}
	}
	return "", nil
}

// setAside withdraws the old files of a replacement, and returns where each began.
func (a *amendment) setAside(r *collector.Replacement, delivery string) (vacant []placed, _ error) {
	for _, old := range r.Old {
		version, err := a.versionWith(old)
		switch {
		case err != nil:
			return nil, err
		case version == nil:
			return nil, a.needHistory(0, old.Name+" was collected before history begins")
		case version[0].From > 0:
			return nil, errStartCounts(version[0])
		}
		for _, part := range version {
			err := a.withdraw([]placed{part}, func(f *catalog.File) {
				f.ReplacedBy, f.WasAt = delivery, part.Index
				f.BackedOut = r.Overwrites
				if f.DuplicateOf == "" {
					a.gone[f.Content] = goneText{name: f.Name, replaced: true}
				}
			})
			if err != nil {
				return nil, err
			}
		}
		vacant = append(vacant, version[0])
	}
	return vacant, nil
}

// versionWith returns the parts in which a known file was collected, or nil if the audit no longer has it.
func (a *amendment) versionWith(known collector.Known) ([]placed, error) {
	files, err := a.collectedLike(known.Name)
	files = slices.DeleteFunc(files, func(f placed) bool { return f.Name != known.Name })
	for _, version := range slices.Backward(versionsOf(files, counts)) {
		if version[len(version)-1].Content == known.Content {
			return version, err
		}
	}
	return nil, err
}

// besideOf returns the file that a replacement's new ones join, if history has one.
func (a *amendment) besideOf(r *collector.Replacement) (*placed, error) {
	if r.Beside == nil {
		return nil, nil
	}
	version, err := a.versionWith(*r.Beside)
	if version == nil || !a.catalog.Head.HasHistory(version[0].Batch) {
		return nil, err
	}
	return &version[0], err
}

// hostOf returns the batch that is to collect the new files of a replacement.
func (a *amendment) hostOf(r *collector.Replacement, vacant []placed, beside *placed) uint64 {
	host := a.own()
	if a.deferred[r] {
		return host
	}
	if len(vacant) == 0 && beside != nil {
		return beside.Batch
	}
	for _, old := range vacant {
		host = min(host, old.Batch)
	}
	return host
}

// deferNewer has the replacement that a file is of go in the correction's own batch. It reports whether that is news.
func (a *amendment) deferNewer(f *catalog.File) bool {
	for _, r := range a.request.replacements {
		isIt := func(arrived *catalog.File) bool { return arrived.Name == f.Name && arrived.Content == f.Content }
		if !a.deferred[r] && slices.ContainsFunc(r.New, isIt) {
			a.deferred[r] = true
			return true
		}
	}
	return false
}

// versions is the files in history that replacements bear on.
type versions struct {
	byDelivery map[string][]*catalog.File
	setAside   []placed
	promoted   map[source.Content]string // the names of copies that count in place of their originals
}

func (a *amendment) loadVersions() (v versions, _ error) {
	v.byDelivery, v.promoted = map[string][]*catalog.File{}, map[source.Content]string{}
	for batch := a.catalog.Head.HistoryFrom; batch <= a.last; batch++ {
		files, err := a.filesOf(batch)
		if err != nil {
			return v, err
		}
		for index, f := range files {
			// A file that has been compressed goes with what it was.
			if f.Delivery != "" && (f.DuplicateOf == "" || !isSameFile(f.Name, f.DuplicateOf)) {
				v.byDelivery[f.Delivery] = append(v.byDelivery[f.Delivery], f)
			}
			if isSetAside(f) {
				v.setAside = append(v.setAside, placed{catalog.Place{Batch: batch, Index: index}, f})
			} else if counts(f) && f.SameAs != "" {
				v.promoted[f.Content] = f.Name
			}
		}
	}
	return v, nil
}

// stands reports whether a delivery, or one that has replaced it, still displaces the one before.
func (v versions) stands(delivery string) bool {
	files := v.byDelivery[delivery]
	delete(v.byDelivery, delivery) // as parts that were written over can lead back to it
	defer func() { v.byDelivery[delivery] = files }()
	return slices.ContainsFunc(files, func(f *catalog.File) bool { return !f.BackedOut || v.stands(f.ReplacedBy) })
}

// reinstate has the files count again whose replacements have all been backed out.
func (a *amendment) reinstate() error {
	v, err := a.loadVersions()
	if err != nil {
		return err
	}
	displaced := map[string]bool{}
	for _, old := range v.setAside {
		if _, asked := displaced[old.ReplacedBy]; !asked {
			displaced[old.ReplacedBy] = v.stands(old.ReplacedBy)
		}
		if displaced[old.ReplacedBy] {
			continue
		}
		files, err := a.edit(old.Batch)
		if err != nil {
			return err
		}
		f := files[old.Index]
		f.Withdrawn = false
		if copied := v.promoted[f.Content]; copied != "" {
			f.DuplicateOf = copied
		}
		if f.DuplicateOf == "" {
			delete(a.gone, f.Content)
		}
		if files[f.WasAt].BackedOut {
			files[f.WasAt], files[old.Index] = f, files[f.WasAt]
		}
		a.reinstated = append(a.reinstated, collector.Known{Name: f.Name, Content: f.Content})
		a.correction.Promoted = append(a.correction.Promoted, f.Name)
	}
	return nil
}
