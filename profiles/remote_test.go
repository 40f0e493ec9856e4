package profiles

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"
)

const (
	fromAddress = "name: w\nforward: {to: out}\ncollect:\n  from: "
	fingerprint = "SHA256:0123456789012345678901234567890123456789012"
)

func TestAddresses(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]Remote{
		"S3://bills/a b/*.csv\n  s3: store\nprofiles: {s3: {store: {endpoint: 'store:9000/', access_key: a, secret_key: hunter2}}}": {
			Root: "s3://bills/",
			Path: "a b/*.csv",
			S3: &S3{
				Bucket:    "bills",
				Endpoint:  &url.URL{Scheme: "https", Host: "store:9000"},
				AccessKey: "a",
				SecretKey: "hunter2",
				Timeout:   defaultTimeout,
			},
		},
		"sftp://a@b@host/~/in?.csv\n  sftp: {password: hunter2, timeout: 5s, host_key: " + fingerprint + "}": {
			Root: "sftp://a@b@host/",
			Path: "~/in?.csv",
			SFTP: &SFTP{
				Address:  "host:22",
				User:     "a@b",
				Password: "hunter2",
				HostKeys: []string{fingerprint},
				Timeout:  5 * time.Second,
			},
		},
		"kafka://a:1,b:2/usage\n  kafka: {sasl: PLAIN, user: u, password: hunter2}": {
			Root: "kafka://a:1,b:2/",
			Path: "usage",
			Kafka: &Kafka{
				Brokers: []string{"a:1", "b:2"}, SASL: "plain", User: "u", Password: "hunter2", Timeout: defaultTimeout,
			},
		},
	} {
		got := mustLoad(t, fromAddress+text+"\n").Collect.Remote
		equal(t, got, &want)
		encoded, err := json.Marshal(got)
		if dump := fmt.Sprintf("%s %+v %#v %v", encoded, got.S3, got.SFTP, got.Kafka); err != nil || strings.Contains(dump, "hunter2") {
			t.Errorf("%s, %v", dump, err)
		}
	}
}

func TestMistakesInAddressesShowNoSecret(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		"s3://bills/in":               "needs access_key and secret_key",
		"s3://key:hunter2@bills/in":   "write s3://BUCKET/PREFIX",
		"sftp://u:hunter2@host/in":    "with any password under sftp",
		"sftp://u:hunter2/[x@host/in": "with any password under sftp",
		"kafka://u:hunter2@host/t":    "any credentials under kafka",
		"ftp://u:hunter2@host/in":     "ftp:// is not supported",
		"in\n  s3: {region: x}":       "is for an address that starts with s3://",
		"s3://bills\n  s3: {credentials: anonymous, secret_key: hunter2}":        "either keys or credentials",
		"s3://bills\n  s3: {credentials: anonymous, endpoint: 'u:hunter2@host'}": "with no user",
		"sftp://u@host/in\n  sftp: {password: hunter2}":                          "needs either host_key or known_hosts",
		"sftp://u@host/in\n  sftp: {key_file: '-----BEGIN hunter2'}":             "needs the path of a file",
		"kafka:///t\n  after: delete":                                            "cannot go with kafka://",
		"kafka:///t\n  format: csv":                                              "one JSON object",
		"in\n  marker: '*.done'":                                                 "an ending such as .done",
		"in\n  marker: '{name}'":                                                 "an ending such as .done",
		"s3://bills\n  s3: {credentials: anonymous}\n  after: {move: done}":      "within their bucket or server",
		"kafka:///t\n  kafka: {tls: true}":                                       "needs brokers in the address",
	} {
		if _, err := load(t, fromAddress+text+"\n"); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v; want %q", text, err, want)
		}
	}
}
