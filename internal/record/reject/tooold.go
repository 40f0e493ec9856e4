package reject

import "fmt"

// TooOldPrefix starts the reason of a record that cannot be checked, and TooOldAdvice is the way on for one of dedup.
const (
	TooOldPrefix = "too_old: "
	TooOldAdvice = "if it was counted, write it off; if it is new, replay it by its id or with --reason too_old"
)

// TooOld is the reason to reject a record whose date is one for which dedup has forgotten its keys.
func TooOld(field, date string) error {
	return fmt.Errorf(TooOldPrefix+"%s is %s, and dedup has no keys for records of that time; "+TooOldAdvice+
		"; to judge age by another field set dedup.dated_by", field, date)
}
