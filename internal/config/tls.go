package config

import (
	"crypto/tls"
	"crypto/x509"
	"sync/atomic"

	"go.yaml.in/yaml/v3"
)

// readTLS takes true, false or a section. It returns nil for no TLS.
func readTLS(v value) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if !v.present() || v.node.Kind == yaml.ScalarNode {
		if v.boolean() {
			return config
		}
		return nil
	}
	keys := v.section("ca_file", "cert_file", "key_file", "server_name")
	config.ServerName = keys.get("server_name").expanded().text("")
	if authorities := keys.get("ca_file"); authorities.present() {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(authorities.fileText())) {
			authorities.fail("the file holds no PEM certificate (-----BEGIN CERTIFICATE-----)")
		}
	}
	if cert, key := keys.get("cert_file"), keys.get("key_file"); cert.present() || key.present() {
		config.GetClientCertificate = readClientCertificate(cert.required("user.crt"), key.required("user.key")).current
	}
	return config
}

// clientCertificate follows a pair of files as they are rotated.
type clientCertificate struct {
	certFile, keyFile string
	lastGood          atomic.Pointer[tls.Certificate]
}

func readClientCertificate(cert, key value) *clientCertificate {
	certificate := &clientCertificate{certFile: cert.path(), keyFile: key.path()}
	certText, keyText := cert.fileText(), key.fileText()
	pair, err := tls.X509KeyPair([]byte(certText), []byte(keyText))
	if err != nil && !key.faulty() {
		cert.fail("is not a PEM certificate with its unencrypted key in key_file: %v", err)
	}
	certificate.lastGood.Store(&pair)
	return certificate
}

// current keeps the last good pair while a rotation has replaced only one file.
func (c *clientCertificate) current(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	if pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile); err == nil {
		c.lastGood.Store(&pair)
	}
	return c.lastGood.Load(), nil
}
