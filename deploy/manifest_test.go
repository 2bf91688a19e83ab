package deploy_test

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"rollrank/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	chart            = "helm/rollrank"
	exampleValues    = "helm/example-values.yaml"
	everythingValues = "testdata/everything-values.yaml"
	alertsFile       = chart + "/files/alerts.yaml"
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	testenv.Must(t, err)
	return string(content)
}

func parse[V any](t *testing.T, text string) (value V) {
	t.Helper()
	testenv.Must(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

func command(t *testing.T, tool string, args ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(testenv.Tool(t, tool), args...)
}

// replace fails if a file no longer holds the text that a test swaps for its own.
func replace(t *testing.T, text string, oldNew ...string) string {
	t.Helper()
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(text, oldNew[i]) {
			t.Fatalf("no %q in:\n%s", oldNew[i], text)
		}
	}
	return strings.NewReplacer(oldNew...).Replace(text)
}

// manifests holds rendered objects under "Kind/name".
type manifests map[string]*yaml.Node

// helmTemplate renders the release prod in the namespace games, with more values over the example's.
func helmTemplate(t *testing.T, values string) *exec.Cmd {
	t.Helper()
	return command(t, "helm", "template", "prod", chart, "--namespace", "games",
		"--values", exampleValues, "--values", testenv.WriteFile(t, "values.yaml", values))
}

func render(t *testing.T, values string) manifests {
	t.Helper()
	var output strings.Builder
	helm := helmTemplate(t, values)
	helm.Stdout = &output
	testenv.Output(t, helm)
	objects := manifests{}
	for decoder := yaml.NewDecoder(strings.NewReader(output.String())); ; {
		var node yaml.Node
		err := decoder.Decode(&node)
		if errors.Is(err, io.EOF) {
			return objects
		}
		testenv.Must(t, err)
		var header struct {
			Kind     string
			Metadata struct{ Name string }
		}
		testenv.Must(t, node.Decode(&header))
		objects[header.Kind+"/"+header.Metadata.Name] = &node
	}
}

func object[V any](t *testing.T, objects manifests, name string) (value V) {
	t.Helper()
	if objects[name] == nil {
		t.Fatalf("the chart renders no %s", name)
	}
	testenv.Must(t, objects[name].Decode(&value))
	return value
}

type withData struct{ Data map[string]string }

type deployment struct {
	Spec struct {
		Replicas *int
		Template struct {
			Metadata struct{ Annotations map[string]string }
			Spec     struct {
				Containers []container
				Volumes    []volume
			}
		}
	}
}

type container struct {
	Args  []string
	Env   []struct{ Name, Value string }
	Ports []struct {
		ContainerPort string `yaml:"containerPort"`
	}
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Mounts    []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

type probe struct {
	Get struct{ Path string } `yaml:"httpGet"`
}

type volume struct {
	Name      string
	ConfigMap struct{ Name string } `yaml:"configMap"`
	Projected struct {
		Sources []struct {
			Secret struct {
				Name  string
				Items []struct{ Key, Path string }
			}
		}
	}
}

type ruleGroups struct {
	Groups []struct{ Rules []rule }
}

type rule struct {
	Alert, Expr, For    string
	Labels, Annotations map[string]string
}

func alertRules(t *testing.T) []rule {
	t.Helper()
	return parse[ruleGroups](t, read(t, alertsFile)).Groups[0].Rules
}
