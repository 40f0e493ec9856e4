package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"example.com/weir/profiles"
)

// S3 is a client for one bucket. It is safe for concurrent use.
type S3 struct {
	// Core has the protocol's calls, and Core.Client those built on them. Both try
	// a failed request again.
	minio.Core
	Bucket    string
	transport *http.Transport
}

// NewS3 returns a client. It connects when it is first used.
func NewS3(settings *profiles.S3) (*S3, error) {
	endpoint := settings.Endpoint
	if endpoint == nil {
		endpoint = &url.URL{Scheme: "https", Host: "s3.amazonaws.com"}
	}
	transport, err := minio.DefaultTransport(true)
	if err != nil {
		return nil, err
	}
	transport.ResponseHeaderTimeout, transport.IdleConnTimeout = 0, settings.Timeout/2
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		return dial(ctx, network, address, settings.Timeout)
	}
	if settings.CAFile != "" {
		pem, err := readFile("s3.ca_file", settings.CAFile)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("s3.ca_file holds no PEM certificate")
		}
	}
	// With no keys, requests go unsigned.
	keys := credentials.NewStaticV4(settings.AccessKey, string(settings.SecretKey), string(settings.SessionToken))
	if settings.Credentials == "instance" {
		keys = credentials.New(instance{
			&credentials.IAM{Region: settings.Region, Client: &http.Client{Timeout: settings.Timeout}},
		})
	}
	core, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds:      keys,
		Secure:     endpoint.Scheme == "https",
		Region:     settings.Region,
		Transport:  conditional{transport},
		MaxRetries: 4,
	})
	if err != nil {
		return nil, fmt.Errorf("s3.endpoint: %w", err)
	}
	return &S3{*core, settings.Bucket, transport}, nil
}

// Close closes the idle connections.
func (s *S3) Close() { s.transport.CloseIdleConnections() }

type ifMatchKey struct{}

// IfMatch has a deletion fail with PreconditionFailed unless the object has that
// ETag, on servers that can tell. The client has no option for it.
func IfMatch(ctx context.Context, etag string) context.Context {
	return context.WithValue(ctx, ifMatchKey{}, etag)
}

type conditional struct{ http.RoundTripper }

func (c conditional) RoundTrip(r *http.Request) (*http.Response, error) {
	if etag, _ := r.Context().Value(ifMatchKey{}).(string); etag != "" && r.Method == http.MethodDelete {
		r = r.Clone(r.Context())
		r.Header.Set("If-Match", `"`+etag+`"`)
	}
	return c.RoundTripper.RoundTrip(r)
}

var errNoRole = errors.New("s3.credentials is instance, and the machine's role gave none")

// instance tells a failure to get credentials from a failure of S3.
type instance struct{ *credentials.IAM }

func (i instance) RetrieveWithCredContext(c *credentials.CredContext) (credentials.Value, error) {
	value, err := i.IAM.RetrieveWithCredContext(c)
	if err != nil {
		err = fmt.Errorf("%w: %w", errNoRole, err)
	}
	return value, err
}

// S3Code returns the code of the server's refusal, such as NoSuchKey, or "".
func S3Code(err error) string {
	var refusal minio.ErrorResponse
	errors.As(err, &refusal)
	return refusal.Code
}

// Explain adds the server and what to check to an error of the client's. Nil stays nil.
func (s *S3) Explain(err error) error {
	if err == nil || errors.Is(err, errNoRole) || errors.Is(err, context.Canceled) {
		return err
	}
	if request := (*url.Error)(nil); errors.As(err, &request) {
		err = request.Err
	}
	var advice string
	var unverified *tls.CertificateVerificationError
	switch code := S3Code(err); {
	case code == "NoSuchBucket":
		advice = "create the bucket " + s.Bucket + ", or correct its name"
	case code == "InvalidAccessKeyId":
		advice = "check s3.access_key"
	case code == "SignatureDoesNotMatch":
		advice = "check s3.secret_key"
	case code == "ExpiredToken", code == "InvalidToken":
		advice = "renew s3.session_token"
	case code == "AccessDenied":
		advice = "check the credentials, and what the bucket's policy allows them"
	case code == "AuthorizationHeaderMalformed", code == "PermanentRedirect", code == "InvalidRegion":
		advice = "check s3.region"
	case code == "RequestTimeTooSkewed":
		advice = "set this machine's clock"
	case code != "":
		advice = "the server's code is " + code
	case errors.As(err, &unverified):
		advice = "give the server's authority as s3.ca_file"
	case errors.Is(err, http.ErrSchemeMismatch), errors.As(err, &tls.RecordHeaderError{}):
		advice = "if the server has no TLS, start s3.endpoint with http://"
	case timedOut(err):
		advice = "check s3.endpoint and the network, or raise s3.timeout"
	default:
		advice = "check s3.endpoint and the network"
	}
	return fmt.Errorf("S3 at %s: %w; %s", s.EndpointURL().Host, err, advice)
}
