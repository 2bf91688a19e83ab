package deploy_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"rollrank/internal/test/testenv"
)

func TestRenderedPodCountsGifts(t *testing.T) {
	t.Parallel()
	kafka, redis := testenv.Kafka(t), testenv.Redis(t)
	topic := kafka.Topic(2)
	testenv.Must(t, redis.Client.Do(t.Context(), "ACL", "SETUSER", "boards", "on", ">from-a-secret", "~*", "+@all").Err())
	objects := render(t, fmt.Sprintf(`
config:
  kafka: {brokers: [%q], group: %s}
  redis: {url: %q, username: "${REDIS_USER}", password_file: /secrets/redis/password}
  sources:
    gifts: {topics: [%s]}
  boards:
    gift_list_cache: {banned: banned.txt, from: 2020-01-01}
files: {banned.txt: "7123456789012345678\n"}
env: [{name: REDIS_USER, value: boards}]
resources: {limits: {memory: 1Gi}}
`, kafka.Addr, kafka.Group(), redis.URL, topic))
	objects["Secret/redis"] = new(parse[yaml.Node](t, "data: {password: "+base64.StdEncoding.EncodeToString([]byte("from-a-secret"))+"}"))

	pod := startPod(t, objects)
	gift := `{"event_id": "%[1]d", "timestamp": %[2]d, "anchor_id": %[1]d, "value": 100}`
	kafka.Send(topic, 0, fmt.Sprintf(gift, 7123456789012345678, time.Now().Unix()), fmt.Sprintf(gift, 42, time.Now().Unix()))

	const top = "/v1/boards/gift_list_cache/top"
	token := secretValue(t, objects, "prod-rollrank-token", "token")
	pod.Await(func() error {
		_, body := get(t, pod.URL+top, "Bearer "+token)
		type entry struct {
			Member string
			Score  int
		}
		if entries := parse[struct{ Entries []entry }](t, body).Entries; len(entries) != 1 || entries[0] != (entry{"42", 100}) {
			return fmt.Errorf("the board is %s", body)
		}
		return nil
	})
	if status, _ := get(t, pod.URL+top, ""); status != http.StatusUnauthorized {
		t.Errorf("a read with no token got %d", status)
	}
	if limit := pod.Metrics().Sum("go_gc_gomemlimit_bytes"); limit != 819<<20 {
		t.Errorf("Go's memory limit is %v, want 80%% of 1 GiB", limit)
	}
	if code := pod.Stop(); code != 0 {
		t.Errorf("SIGTERM ended it with %d", code)
	}
}

// startPod does a kubelet's work, up to the pod being ready. Volumes become
// folders, and the port moves to loopback.
func startPod(t *testing.T, objects manifests) *testenv.Service {
	t.Helper()
	spec := object[deployment](t, objects, "Deployment/prod-rollrank").Spec.Template.Spec
	rollrank, root, address := spec.Containers[0], t.TempDir(), testenv.Address(t)

	moves := []string{"listen: :" + rollrank.Ports[0].ContainerPort, "listen: " + address}
	mountPaths := map[string]string{}
	for _, mount := range rollrank.Mounts {
		mountPaths[mount.Name] = root + mount.Path
		moves = append(moves, mount.Path, root+mount.Path)
	}
	outside := strings.NewReplacer(moves...)
	for _, volume := range spec.Volumes {
		for name, content := range volumeFiles(t, objects, volume) {
			if name == "config.yaml" {
				content = outside.Replace(replace(t, content, moves[:2]...))
			}
			path := filepath.Join(mountPaths[volume.Name], name)
			testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o750))
			testenv.Must(t, os.WriteFile(path, []byte(content), 0o400))
		}
	}

	cmd := exec.Command(testenv.Binary(t))
	for _, arg := range rollrank.Args {
		cmd.Args = append(cmd.Args, outside.Replace(arg))
	}
	for _, variable := range rollrank.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	pod := &testenv.Service{Process: testenv.Start(t, cmd), URL: "http://" + address}
	for _, probe := range []probe{rollrank.Liveness, rollrank.Readiness} {
		pod.Await(func() error {
			_, err := pod.Get(probe.Get.Path)
			return err
		})
	}
	return pod
}

func volumeFiles(t *testing.T, objects manifests, volume volume) map[string]string {
	t.Helper()
	if name := volume.ConfigMap.Name; name != "" {
		return object[withData](t, objects, "ConfigMap/"+name).Data
	}
	files := map[string]string{}
	for _, source := range volume.Projected.Sources {
		for _, item := range source.Secret.Items {
			files[item.Path] = secretValue(t, objects, source.Secret.Name, item.Key)
		}
	}
	return files
}

func get(t *testing.T, url, authorization string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	testenv.Must(t, err)
	request.Header.Set("Authorization", authorization)
	response, err := http.DefaultClient.Do(request)
	testenv.Must(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	testenv.Must(t, err)
	return response.StatusCode, string(content)
}
