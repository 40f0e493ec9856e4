// Package reject words a reject for people.
package reject

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Describe says where and why on one line that is safe to show on a terminal.
func Describe(file string, line int64, reason string) string {
	switch {
	case line > 0:
		reason = fmt.Sprintf("%s:%d: %s", file, line, reason)
	case file != "":
		reason = file + ": " + reason
	}
	return Printable(reason)
}

// Printable escapes what a terminal would act on.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
