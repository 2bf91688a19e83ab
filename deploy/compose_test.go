package deploy_test

import (
	"os"
	"strings"
	"testing"
)

type composeFile struct {
	Services map[string]struct{ Command, Ports, Volumes []string }
}

func TestComposeStaysOnLoopbackAndMountsFilesThatExist(t *testing.T) {
	t.Parallel()
	for name, service := range parse[composeFile](t, read(t, "compose.yaml")).Services {
		for _, port := range service.Ports {
			if !strings.HasPrefix(port, "127.0.0.1:") {
				t.Errorf("%s publishes %s beyond loopback", name, port)
			}
		}
		for _, volume := range service.Volumes {
			if source, _, _ := strings.Cut(volume, ":"); strings.HasPrefix(source, ".") {
				if _, err := os.Stat(source); err != nil {
					t.Errorf("%s: %v", name, err)
				}
			}
		}
	}
}
