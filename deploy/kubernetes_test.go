//go:build kubernetes

package deploy_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"rollrank/internal/test/testenv"
)

// Run with: go test -tags kubernetes -run Kubernetes ./deploy
//
// Pod Security only warns about a Deployment, so real controllers make the pods,
// and a pod that exists has been admitted. There is no node, and none runs.
func TestKubernetesInstallsAndUpgrades(t *testing.T) {
	c := startControlPlane(t)
	c.kubectl("create", "namespace", "games")
	c.kubectl("label", "namespace", "games", "pod-security.kubernetes.io/enforce=restricted")

	c.helm("install", "prod")
	c.awaitPods(2)
	token := c.kubectl("get", "secret", "prod-rollrank-token", "-o", "jsonpath={.data.token}")

	c.defineKinds("monitoring.coreos.com/v1", "ServiceMonitor", "PrometheusRule")
	c.defineKinds("keda.sh/v1alpha1", "ScaledObject", "TriggerAuthentication")
	c.helm("upgrade", "prod", "--values", everythingValues)
	c.awaitPods(1, "--selector", "team=games")
	for _, kind := range []string{"poddisruptionbudget", "networkpolicy", "servicemonitor", "prometheusrule", "scaledobject", "triggerauthentication"} {
		c.kubectl("get", kind, "prod-rollrank")
	}
	if after := c.kubectl("get", "secret", "prod-rollrank-token", "-o", "jsonpath={.data.token}"); token == "" || after != token {
		t.Error("the upgrade changed the read token")
	}

	c.helm("install", "as-root", "--set", "podSecurityContext.runAsUser=0")
	testenv.Until(t, "a pod that runs as root is refused", func() bool {
		refusals := c.kubectl("get", "replicasets", "--selector", "app.kubernetes.io/instance=as-root", "-o", "jsonpath={..conditions..message}")
		return strings.Contains(refusals, `violates PodSecurity "restricted`)
	})
}

type controlPlane struct {
	t          *testing.T
	kubeconfig string
}

func startControlPlane(t *testing.T) controlPlane {
	t.Helper()
	etcd, peer := "http://"+testenv.Address(t), "http://"+testenv.Address(t)
	testenv.Start(t, command(t, "etcd", "--data-dir", t.TempDir(), "--unsafe-no-fsync",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))

	port, certificates, token, key := testenv.Port(t), t.TempDir(), rand.Text(), signingKey(t)
	server := testenv.Start(t, command(t, "kube-apiserver", "--etcd-servers", etcd,
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", fmt.Sprint(port),
		"--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.0.0.0/24", "--cert-dir", certificates,
		"--authorization-mode", "RBAC", "--token-auth-file", testenv.WriteFile(t, "tokens.csv", token+",admin,1,system:masters\n"),
		"--service-account-issuer", "test", "--service-account-key-file", key, "--service-account-signing-key-file", key))

	c := controlPlane{t, testenv.WriteFile(t, "kubeconfig", fmt.Sprintf(`
apiVersion: v1
kind: Config
clusters: [{name: test, cluster: {server: "https://127.0.0.1:%d", certificate-authority: %q}}]
users: [{name: test, user: {token: %s}}]
contexts: [{name: test, context: {cluster: test, user: test, namespace: games}}]
current-context: test
`, port, filepath.Join(certificates, "apiserver.crt"), token))}
	server.Await(func() error {
		return command(t, "kubectl", "--kubeconfig", c.kubeconfig, "get", "--raw", "/readyz").Run()
	})

	testenv.Start(t, command(t, "kube-controller-manager", "--kubeconfig", c.kubeconfig, "--secure-port", "0", "--leader-elect=false",
		"--controllers", "deployment,replicaset,serviceaccount"))
	return c
}

func signingKey(t *testing.T) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testenv.Must(t, err)
	der, err := x509.MarshalECPrivateKey(key)
	testenv.Must(t, err)
	return testenv.WriteFile(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})))
}

func (c controlPlane) kubectl(args ...string) string {
	c.t.Helper()
	return testenv.Output(c.t, command(c.t, "kubectl", append(args, "--kubeconfig", c.kubeconfig, "--cache-dir", c.t.TempDir())...))
}

func (c controlPlane) helm(verb, release string, args ...string) {
	c.t.Helper()
	args = append([]string{verb, release, chart, "--kubeconfig", c.kubeconfig, "--values", exampleValues}, args...)
	testenv.Output(c.t, command(c.t, "helm", args...))
}

func (c controlPlane) awaitPods(count int, args ...string) {
	c.t.Helper()
	testenv.Eventually(c.t, func() error {
		if pods := c.kubectl(append([]string{"get", "pods", "-o", "name"}, args...)...); strings.Count(pods, "pod/") < count {
			return fmt.Errorf("pods: %q, want %d", pods, count)
		}
		return nil
	})
}

// defineKinds stands in for an operator's own definitions, and takes any fields.
func (c controlPlane) defineKinds(apiVersion string, kinds ...string) {
	c.t.Helper()
	group, version, _ := strings.Cut(apiVersion, "/")
	for _, kind := range kinds {
		definition := testenv.WriteFile(c.t, "crd.yaml", fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {plural: %[1]s, kind: %[3]s}
  versions:
    - {name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, strings.ToLower(kind)+"s", group, kind, version))
		c.kubectl("create", "-f", definition)
		c.kubectl("wait", "--for", "condition=Established", "-f", definition)
	}
}
