package profiles

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func loadDatabase(t *testing.T, address, settings string) (*Workflow, error) {
	path := filepath.Join(t.TempDir(), "w.yaml")
	text := fmt.Sprintf("name: w\ncollect: {from: %q, table: t, %s}\nforward: {to: out}\n", address, settings)
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestADatabasesAddress(t *testing.T) {
	for _, c := range [][3]string{
		{"postgres://u@db/b", "", "tcp db:5432 b u  verify"},
		{"PostgreSQL://u:p%40ss@127.0.0.1:6/b", "", "tcp 127.0.0.1:6 b u p@ss off"},
		{"postgres://u@[::1]/b?sslmode=prefer&connect_timeout=5", "", "tcp [::1]:5432 b u  unverified"},
		{"postgres:///b?host=/run/postgresql&user=u", "", "unix /run/postgresql/.s.PGSQL.5432 b u  off"},
		{"mariadb://u@db/b?ssl-mode=VERIFY_CA", "", "tcp db:3306 b u  verify-ca"},
		{"mysql://u:old@db/b", "mysql: {password: new, tls: off}", "tcp db:3306 b u new off"},
	} {
		w, err := loadDatabase(t, c[0], c[1])
		if err != nil {
			t.Fatalf("%s: %v", c[0], err)
		}
		d := w.Collect.Remote.Database
		if got := strings.Join([]string{d.Network, d.Address, d.Name, d.User, string(d.Password), d.TLS}, " "); got != c[2] {
			t.Errorf("%s gives %q, want %q", c[0], got, c[2])
		}
	}
}

func TestAMistakeInAnAddressShowsNoPassword(t *testing.T) {
	for address, cause := range map[string]string{
		"postgres://u:hunter/2@db/b":           "USER@HOST:PORT/DATABASE",
		"postgres://u:hunter#2@db/b":           "USER@HOST:PORT/DATABASE",
		"mysql://u:hunter2@db":                 "needs a user and a database",
		"postgres://u:hunter2@db/b?options=-c": "takes only sslmode",
		"postgres://u@db/b?sslmode=hunter2":    "is not one of",
	} {
		_, err := loadDatabase(t, address, "")
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: %v", address, err)
		}
	}
}
