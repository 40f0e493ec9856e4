package dedup

// index is what a Set holds of its runs. Each key of each run has one entry, in the table or in a file.
type index struct {
	tags        tags
	files       []*tagFile // the oldest first
	runs        []run      // by run number; 0 is unused
	expiredKeys int        // that still have entries

	// values holds the runs that are open, recent or not yet committed.
	values      map[uint32]*[]byte
	open        map[group]uint32 // the run that takes new keys
	latest      uint32           // the run that took the last key
	latestValue *[]byte
	read        uint32 // the run in readValue
	readRest    []byte // its entries after the last that was found
	// firstRecent is where the runs start that may stay in memory once they are closed and committed.
	firstRecent int

	loading     bool // from nothing, so files have no filters yet
	loaderBytes int  // that a Loader holds beside it
}

// resetIndex empties the index, and gives it room for some keys.
func (s *Set) resetIndex(keys int) {
	for _, f := range s.files {
		f.close()
	}
	s.index = index{runs: make([]run, 1), values: map[uint32]*[]byte{}, open: map[group]uint32{}}
	s.tags.resize(keys, nil)
}

func (x *index) entries() int {
	entries := x.tags.used
	for _, f := range x.files {
		entries += f.entries
	}
	return entries
}

// mayBeFiled is false for nearly every tag that is in no file, and reads none.
func (x *index) mayBeFiled(tag uint64) bool {
	for _, f := range x.files {
		if f.filter.mayHave(tag) {
			return true
		}
	}
	return false
}

// runsWith returns the numbers of the runs that may hold a key with a tag. They are valid until the next call.
func (s *Set) runsWith(tag uint64) (_ []uint32, err error) {
	s.found = s.found[:0]
	for slot := s.tags.home(tag); s.tags.slots[slot] != 0; slot = s.tags.next(slot) {
		if entry := s.tags.slots[slot]; entry&^runMask == tag {
			s.found = append(s.found, uint32(entry&runMask))
		}
	}
	for _, f := range s.files {
		if f.filter.mayHave(tag) {
			if s.found, err = f.appendRuns(s.found, tag); err != nil {
				return nil, err
			}
		}
	}
	return s.found, nil
}

// addRun gives a run the next number.
func (x *index) addRun(r run) (number uint32, _ error) {
	if len(x.runs) > runMask {
		return 0, errFull
	}
	x.runs = append(x.runs, r)
	return uint32(len(x.runs) - 1), nil
}

// reopen lets a stored run that is short take its group's new keys, so that small batches leave no small runs.
func (x *index) reopen(number uint32, stored []byte) {
	g := x.runs[number].group()
	delete(x.values, x.open[g])
	x.open[g], x.values[number] = number, new(append([]byte(nil), stored...))
}

// release drops a committed run's value, unless the run is recent or can take more keys.
func (x *index) release(number uint32) {
	r := &x.runs[number]
	if int(number) < x.firstRecent && (r.keys == keysPerRun || x.open[r.group()] != number) {
		delete(x.values, number)
	}
}

// forget counts a run as expired. Its entries stay until dropExpired.
func (x *index) forget(number uint32) {
	r := &x.runs[number]
	x.expiredKeys += int(r.keys)
	if x.open[r.group()] == number {
		delete(x.open, r.group())
	}
	delete(x.values, number)
	*r = run{}
}

func (x *index) hasManyExpired() bool { return x.expiredKeys > x.entries()/8 }

// dropExpired takes the expired runs and their entries out, and numbers the other runs anew.
func (s *Set) dropExpired() error {
	numbers := make([]uint32, len(s.runs))
	live := s.runs[:1]
	for number, r := range s.runs {
		if r.keys > 0 {
			numbers[number], live = uint32(len(live)), append(live, r)
		}
	}
	if len(live) < cap(live)/2 {
		live = append([]run(nil), live...)
	}
	values := make(map[uint32]*[]byte, len(s.values))
	for number, value := range s.values {
		values[numbers[number]] = value
	}
	for g, number := range s.open {
		s.open[g] = numbers[number]
	}
	s.runs, s.values = live, values
	s.latest, s.read, s.firstRecent = 0, 0, 0

	var err error
	if len(s.files) > 0 {
		err = s.merge(0, numbers)
	} else {
		s.tags.resize(s.keysWithRoom(s.tags.used-s.expiredKeys), numbers)
	}
	s.expiredKeys = 0
	return err
}
