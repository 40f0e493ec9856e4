package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"example.com/weir/internal/base/pemfile"
	"example.com/weir/profiles"
)

// S3 and SQS have the same settings. In this file, service is the key that those are under.

// awsTransport returns a transport that gives up on a server after some silence.
func awsTransport(service string, settings *profiles.S3, silence time.Duration) (*http.Transport, error) {
	transport, err := minio.DefaultTransport(true)
	if err != nil {
		return nil, err
	}
	transport.ResponseHeaderTimeout, transport.IdleConnTimeout = 0, settings.Timeout/2
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		return dial(ctx, network, address, silence)
	}
	if settings.CAFile != "" { // or else it keeps those that the library has found
		transport.TLSClientConfig.RootCAs, err = pemfile.Authorities(service+".ca_file", settings.CAFile)
	}
	return transport, err
}

// awsCredentials looks for the machine's role only if the settings say so. With no keys, requests go unsigned.
func awsCredentials(service string, settings *profiles.S3) *credentials.Credentials {
	if settings.Credentials == "instance" {
		role := &credentials.IAM{Region: settings.Region, Client: &http.Client{Timeout: settings.Timeout}}
		return credentials.New(instance{role, service})
	}
	return credentials.NewStaticV4(settings.AccessKey, string(settings.SecretKey), string(settings.SessionToken))
}

var errNoRole = errors.New("the machine's role gave none")

// instance tells a failure to get credentials from a failure of the service.
type instance struct {
	*credentials.IAM
	service string
}

func (i instance) RetrieveWithCredContext(c *credentials.CredContext) (credentials.Value, error) {
	value, err := i.IAM.RetrieveWithCredContext(c)
	if err != nil {
		err = fmt.Errorf("%s.credentials is instance, and %w: %w", i.service, errNoRole, err)
	}
	return value, err
}

// awsNetworkAdvice says what to check after an error that is not the server's answer.
func awsNetworkAdvice(service string, err error) string {
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "give the server's authority as " + service + ".ca_file"
	case errors.Is(err, http.ErrSchemeMismatch), errors.As(err, &tls.RecordHeaderError{}):
		return "if the server has no TLS, start " + service + ".endpoint with http://"
	case timedOut(err):
		return fmt.Sprintf("check %s.endpoint and the network, or raise %[1]s.timeout", service)
	}
	return "check " + service + ".endpoint and the network"
}
