package config

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
)

const (
	maxCAFileSize   = 1 << 20
	certificateType = "CERTIFICATE"
)

// ReadCACerts returns each certificate of the CACert file as PEM, and none if
// the key is unset. Whatever else the file holds, a private key above all, is
// left out, since the result goes to the guest.
func (c Config) ReadCACerts() ([][]byte, error) {
	if c.CACert == "" {
		return nil, nil
	}
	file, err := os.Open(c.CACert)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", caCertKey, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxCAFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", caCertKey, err)
	}
	if len(data) > maxCAFileSize {
		return nil, fmt.Errorf("%s: %s is over %d MiB, which is too large for a certificate file", caCertKey, c.CACert, maxCAFileSize>>20)
	}
	certificates, err := parseCertificates(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %s: %w; export the certificate again, as PEM", caCertKey, c.CACert, err)
	}
	encoded := make([][]byte, len(certificates))
	for i, certificate := range certificates {
		encoded[i] = pem.EncodeToMemory(&pem.Block{Type: certificateType, Bytes: certificate.Raw})
	}
	return encoded, nil
}

func parseCertificates(data []byte) ([]*x509.Certificate, error) {
	if certificate, err := x509.ParseCertificate(data); err == nil {
		return []*x509.Certificate{certificate}, nil
	}
	text, err := io.ReadAll(asUTF8(bytes.NewReader(data)))
	if err != nil {
		return nil, err
	}
	var der []byte
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == certificateType {
			der = append(der, block.Bytes...)
		}
	}
	certificates, err := x509.ParseCertificates(der)
	// pem.Decode passes over a damaged block in silence.
	begun := bytes.Count(text, []byte("BEGIN "+certificateType+"-"))
	switch {
	case err != nil:
		return nil, fmt.Errorf("a certificate is damaged (%w)", err)
	case begun == 0:
		return nil, errors.New("it holds no certificate")
	case len(certificates) < begun:
		return nil, errors.New("a certificate is damaged or cut short")
	}
	return certificates, nil
}
