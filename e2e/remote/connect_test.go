package remote

import (
	"encoding/pem"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/testkit"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/connect/client"
	"example.com/weir/internal/testkit/servertest"
	"example.com/weir/profiles"
)

const wrongSecret = "hunter2"

// refused checks that an error names its cause and no secret. No cause means no error.
func refused(t *testing.T, name string, err error, cause string) {
	t.Helper()
	if text := fmt.Sprint(err); (err == nil) != (cause == "") || !strings.Contains(text, cause) || strings.Contains(text, wrongSecret) {
		t.Errorf("%s: got %v, want %q", name, err, cause)
	}
}

// silentPort accepts connections and says nothing.
func silentPort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func TestS3RefusalsNameTheirSetting(t *testing.T) {
	t.Parallel()
	bucket := servertest.S3(t)
	bucket.Write("a", "text")
	for cause, change := range map[string]func(*profiles.S3){
		"":                    func(*profiles.S3) {},
		"check s3.secret_key": func(s *profiles.S3) { s.SecretKey = wrongSecret },
		"check s3.access_key": func(s *profiles.S3) { s.AccessKey = "nobody" },
		"bucket's policy": func(s *profiles.S3) {
			s.AccessKey = ""
			s.SecretKey = ""
			s.Credentials = "anonymous"
		},
		"create the bucket abc": func(s *profiles.S3) { s.Bucket = "abc" },
		"with http://":          func(s *profiles.S3) { s.Endpoint.Scheme = "https" },
		"raise s3.timeout": func(s *profiles.S3) {
			s.Endpoint.Host = silentPort(t)
			s.Timeout = 50 * time.Millisecond
		},
	} {
		settings := bucket.Settings
		settings.Endpoint = new(*settings.Endpoint)
		change(&settings)
		client, err := client.NewS3(&settings)
		testkit.Must(t, err)
		_, err = client.ListObjectsV2(client.Bucket, "", "", "", "", 1)
		refused(t, cause, client.Explain(err), cause)
		client.Close()
	}
}

func TestSFTPKnowsTheServerAndTheUser(t *testing.T) {
	t.Parallel()
	folder := servertest.SFTP(t)
	key, err := os.ReadFile(folder.Settings.KeyFile)
	testkit.Must(t, err)
	private, err := ssh.ParseRawPrivateKey(key)
	testkit.Must(t, err)
	block, err := ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte("open"))
	testkit.Must(t, err)
	locked := secret.Text(pem.EncodeToMemory(block))
	other, err := os.ReadFile(folder.Settings.KeyFile + ".pub")
	testkit.Must(t, err)
	second, _, _, _, err := ssh.ParseAuthorizedKey([]byte(folder.SecondHostKey))
	testkit.Must(t, err)
	knownHosts := func(marker, key string) func(*profiles.SFTP) {
		return func(s *profiles.SFTP) {
			folder.Write("hosts", marker+knownhosts.Normalize(s.Address)+" "+key+"\n")
			s.HostKeys, s.KnownHosts = nil, filepath.Join(folder.Dir, "hosts")
		}
	}
	for name, c := range map[string]struct {
		change func(*profiles.SFTP)
		cause  string
	}{
		"second fingerprint": {func(s *profiles.SFTP) { s.HostKeys = []string{ssh.FingerprintSHA256(second)} }, ""},
		"known host":         {knownHosts("", folder.SecondHostKey), ""},
		"locked key": {func(s *profiles.SFTP) {
			s.KeyFile = ""
			s.Key = locked
			s.Passphrase = "open"
		}, ""},
		"other host key": {
			func(s *profiles.SFTP) { s.HostKeys = []string{string(other)} }, "is not in sftp.host_key",
		},
		"other known host": {knownHosts("", string(other)), "is not in sftp.known_hosts"},
		"revoked":          {knownHosts("@revoked ", folder.Settings.HostKeys[0]), "is revoked"},
		"wrong passphrase": {func(s *profiles.SFTP) {
			s.KeyFile = ""
			s.Key = locked
			s.Passphrase = wrongSecret
		}, "sftp.passphrase does not open it"},
		"public key file": {func(s *profiles.SFTP) { s.KeyFile += ".pub" }, "must not be the .pub"},
		"wrong password":  {func(s *profiles.SFTP) { s.KeyFile, s.Password = "", wrongSecret }, "refused the login"},
		"silence": {func(s *profiles.SFTP) {
			s.Address = silentPort(t)
			s.Timeout = 50 * time.Millisecond
		}, "silent for sftp.timeout"},
	} {
		settings := folder.Settings
		c.change(&settings)
		conn := client.NewSFTP(&settings)
		refused(t, name, conn.Do(t.Context(), func(*sftp.Client) error { return nil }), c.cause)
		conn.Close()
	}
}

func TestSFTPConnectsAgainOnlyIfItWasCut(t *testing.T) {
	t.Parallel()
	folder := servertest.SFTP(t)
	proxy := servertest.NewProxy(t, folder.Settings.Address)
	folder.Settings.Address = proxy.Address
	conn := client.NewSFTP(&folder.Settings)
	defer conn.Close()
	calls := 0
	err := conn.Do(t.Context(), func(c *sftp.Client) error {
		calls++
		if calls == 1 {
			proxy.CutIf(func(int64) bool { return true })
			defer proxy.CutIf(nil)
		}
		_, err := c.Stat(folder.Dir + "/absent")
		return err
	})
	refused(t, "stat", err, fs.ErrNotExist.Error())
	if calls != 2 {
		t.Errorf("%d calls, want 2", calls)
	}
}
