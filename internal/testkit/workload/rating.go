package workload

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Rating describes calls like those of examples/calls, and their rates. The same description always gives the
// same bytes. Each caller rings four countries, which have two destinations each, and so makes up to 8 groups.
type Rating struct {
	Calls, Files, Callers int
}

const (
	countries          = 250
	prefixesPerCountry = 240
	countriesPerCaller = 4
	longestPrefix      = 7
	numberDigits       = 11
	unansweredPercent  = 10
)

// Write writes the calls into a folder, and rates.csv into another. Duplicates repeat any earlier call.
func (r Rating) Write(callsDir, ratesDir string) error {
	prefixes := makePrefixes()
	err := writeRates(filepath.Join(ratesDir, "rates.csv"), prefixes)
	for n := 0; err == nil && n < r.Files; n++ {
		err = writeInOneStep(filepath.Join(callsDir, fmt.Sprintf("calls-%05d.csv", n)), func(w *bufio.Writer) error {
			fmt.Fprintln(w, "call_id,caller,called,answered,seconds,result")
			for row := n * r.Calls / r.Files; row < (n+1)*r.Calls/r.Files; row++ {
				r.writeCall(w, Usage{}.original(row), prefixes)
			}
			return nil
		})
	}
	return err
}

// countryCode has one to three digits. As with real ones, none starts with another.
func countryCode(country int) string {
	switch {
	case country < 2:
		return [...]string{"1", "7"}[country]
	case country < 52:
		return strconv.Itoa(20 + country - 2)
	}
	return strconv.Itoa(800 + country - 52)
}

// makePrefixes returns those of each country. They include its code, so that every number has a rate.
func makePrefixes() [][]string {
	random := rand.New(rand.NewPCG(1, 1))
	prefixes := make([][]string, countries)
	for country := range prefixes {
		code := countryCode(country)
		set := map[string]bool{code: true}
		for len(set) < prefixesPerCountry {
			set[extend(random, code, len(code)+1+random.IntN(longestPrefix-len(code)))] = true
		}
		prefixes[country] = slices.Sorted(maps.Keys(set))
	}
	return prefixes
}

// extend adds random digits to a prefix, up to a length.
func extend(random *rand.Rand, prefix string, length int) string {
	digits := []byte(prefix)
	for len(digits) < length {
		digits = append(digits, byte('0'+random.IntN(10)))
	}
	return string(digits)
}

func writeRates(path string, prefixes [][]string) error {
	random := rand.New(rand.NewPCG(2, 2))
	return writeInOneStep(path, func(w *bufio.Writer) error {
		fmt.Fprintln(w, "prefix,destination,per_minute,increment")
		for country, some := range prefixes {
			for _, prefix := range some {
				network := [...]string{"fixed", "mobile"}[random.IntN(2)]
				fmt.Fprintf(w, "%s,Country %s %s,0.%04d,%d\n",
					prefix, countryCode(country), network, 50+random.IntN(9000), [...]int{1, 6, 30, 60}[random.IntN(4)])
			}
		}
		return nil
	})
}

func (r Rating) writeCall(w *bufio.Writer, call int, prefixes [][]string) {
	random := Usage{}.random(call, 1)
	caller := random.IntN(r.Callers)
	country := (caller + random.IntN(countriesPerCaller)*countries/countriesPerCaller) % countries
	called := extend(random, prefixes[country][random.IntN(prefixesPerCountry)], numberDigits)
	id := uint64(call) * 0x9E3779B97F4A7C15 // an odd multiplier scatters the ids and keeps them distinct
	fmt.Fprintf(w, "c-%016x,+467%08d,+%s,", id, caller, called)
	if random.IntN(100) < unansweredPercent {
		fmt.Fprintln(w, ",0,BUSY")
		return
	}
	answered := time.Date(2026, 3, 1, 0, 0, call*86400/r.Calls, 0, time.UTC).Format(time.DateTime)
	fmt.Fprintf(w, "%s,%d,ANSWERED\n", answered, 1+random.IntN(1+random.IntN(1800)))
}

// rate is a row of rates.csv. The price is in ten-thousandths.
type rate struct {
	destination          string
	perMinute, increment int
}

// RatingReference rates the calls one after another, and returns the rows that RatingWorkflow must write.
func RatingReference(callsDir, ratesDir string) (Rows, error) {
	rates, err := readRates(ratesDir)
	if err != nil {
		return nil, err
	}
	type total struct{ calls, billedSeconds, charge int }
	totals, seen := map[string]total{}, map[string]bool{}
	err = eachRow(callsDir, "*.csv", func(row []string) error {
		id, caller, called, result := row[0], row[1], row[2], row[5]
		if result != "ANSWERED" || seen[id] {
			return nil
		}
		seen[strings.Clone(id)] = true
		seconds, err := strconv.Atoi(row[4])
		if err != nil {
			return err
		}
		for prefix := strings.TrimPrefix(called, "+"); prefix != ""; prefix = prefix[:len(prefix)-1] {
			if r, found := rates[prefix]; found {
				billed := (seconds + r.increment - 1) / r.increment * r.increment
				group := caller + "," + r.destination
				t := totals[group]
				totals[group] = total{t.calls + 1, t.billedSeconds + billed, t.charge + (billed*r.perMinute+30)/60}
				return nil
			}
		}
		return fmt.Errorf("%s has no rate", called)
	})
	var rows Rows
	for group, t := range totals {
		rows = append(rows,
			fmt.Sprintf("%s,%d,%d,%d.%04d", group, t.calls, t.billedSeconds, t.charge/10_000, t.charge%10_000))
	}
	return rows, err
}

func readRates(dir string) (map[string]rate, error) {
	rates := map[string]rate{}
	return rates, eachRow(dir, "rates.csv", func(row []string) error {
		perMinute, priceErr := strconv.Atoi(strings.Replace(row[2], ".", "", 1))
		increment, err := strconv.Atoi(row[3])
		rates[row[0]] = rate{row[1], perMinute, increment}
		return errors.Join(priceErr, err)
	})
}

// RatingWorkflow has the steps of examples/calls, but for its route. It reads in/ and rates.csv, and writes out/.
const RatingWorkflow = `name: rating
partition:
  max_scale_factor: 4
collect:
  from: in/*.csv
  fields:
    answered: timestamp
    seconds: int
    caller: {required: true}
    result: {required: true}
steps:
  - filter: result == "ANSWERED"
  - dedup:
      fields: [call_id]
  - validate:
      - condition: seconds >= 0 and seconds <= 86400
        reason: the duration is not that of a call
      - condition: called startsWith "+"
        reason: the called number is not in international form
  - lookup:
      file: rates.csv
      prefix: {prefix: 'trim_prefix(called, "+")'}
      fields:
        destination: string
        per_minute: decimal
        increment: int
  - map:
      billed_seconds: ceil(seconds / increment) * increment
      charge: round(billed_seconds * per_minute / 60, 4)
  - aggregate:
      by: [caller, destination]
      values:
        calls: count()
        billed_seconds: sum(billed_seconds)
        charge: sum(charge)
forward:
  to: out
audit:
  totals: [charge]
`
