package databases

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
)

// The page's lines are also what the database itself makes of the events.
func TestTheGuide(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "guide", "databases.md"))
	testkit.Must(t, err)
	blocks := regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```").FindAllStringSubmatch(string(page), -1)
	onEach(t, func(s *site) {
		address := s.db.URL
		password, _ := address.User.Password()
		s.Env = append(s.Env, "DB_PASSWORD="+password)
		s.Write("billing.yaml", testkit.Recipe(s, "docs/guide/databases.md#the-workflow", "postgres:", s.db.Kind+":",
			"weir@localhost/billing", address.User.Username()+"@"+address.Host+address.Path))

		var reader string
		checked := 0
		for _, block := range blocks {
			switch language, text := block[1], strings.TrimSpace(block[2]); {
			case strings.HasPrefix(text, "SELECT"):
				reader = strings.Replace(text, "amount", "CAST(amount AS DECIMAL(9,2))", 1)
			case language == "sql":
				s.db.Do(text)
			case language == "sh":
				for line := range strings.Lines(text) {
					s.Weir(strings.Fields(line)[1:]...)
				}
			case language == "text":
				s.db.Want(reader, strings.Split(text, "\n")...)
				s.db.Want("SELECT customer, item, SUM(quantity), ROUND(SUM(quantity * price), 2) "+
					"FROM events JOIN prices USING (item) GROUP BY customer, item", strings.Split(text, "\n")...)
				checked++
			}
		}
		testkit.Equal(s, "results on the page", checked, 2)
	})
}
