// Package pemfile reads the certificates and keys that settings name.
//
// Its errors name the setting and never the path, in case a key was given in the place of one.
package pemfile

import (
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// Read returns what a file holds.
func Read(setting, path string) ([]byte, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s must be the path of a PEM file: %w", setting, errors.Unwrap(err))
	}
	return pem, nil
}

// Authorities returns the certificates in a file. With no path it returns nil, which stands for the system's.
func Authorities(setting, path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	pem, err := Read(setting, path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", setting)
	}
	return pool, nil
}
