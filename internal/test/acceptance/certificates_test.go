package acceptance

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"testing"
	"time"

	"rollrank/internal/test/testenv"
)

// identity is a certificate for loopback. Its file holds the key as well.
type identity struct {
	certificate    *x509.Certificate
	key            *ecdsa.PrivateKey
	file, certFile string
}

// newIdentity makes an authority when issuer is nil.
func newIdentity(t *testing.T, name string, issuer *identity) *identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testenv.Must(t, err)
	id := &identity{key: key, certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: issuer == nil, BasicConstraintsValid: true,
	}}
	if issuer == nil {
		issuer = id
	}
	certDER, err := x509.CreateCertificate(rand.Reader, id.certificate, issuer.certificate, &key.PublicKey, issuer.key)
	testenv.Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	testenv.Must(t, err)
	certPEM := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}))
	id.certFile = testenv.WriteFile(t, name+".crt", certPEM)
	id.file = testenv.WriteFile(t, name+".pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))+certPEM)
	return id
}

func tlsKeys(authority, client *identity) string {
	if client == nil {
		return fmt.Sprintf("tls: {ca_file: %q}", authority.certFile)
	}
	return fmt.Sprintf("tls: {ca_file: %q, cert_file: %q, key_file: %q}", authority.certFile, client.certFile, client.file)
}
