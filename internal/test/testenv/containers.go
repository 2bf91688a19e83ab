//go:build containers

package testenv

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/go-connections/nat"
	"github.com/testcontainers/testcontainers-go"
	kafkamodule "github.com/testcontainers/testcontainers-go/modules/kafka"
	redismodule "github.com/testcontainers/testcontainers-go/modules/redis"
	"golang.org/x/sys/unix"
)

// runLabel is on every container. Under WithKafka its value is the run's folder.
const runLabel = "rollrank.test"

func init() {
	// The reaper's container publishes its port on every interface, so
	// removeContainers does its job.
	_ = os.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true")
	// Kafka advertises this host, and no other reaches a port published on loopback.
	_ = os.Setenv("TESTCONTAINERS_HOST_OVERRIDE", loopback)
}

var (
	kafkaImage = &image{server: "Kafka", name: cmp.Or(os.Getenv("ROLLRANK_TEST_KAFKA_IMAGE"), "confluentinc/confluent-local:7.9.0")}
	redisImage = &image{server: "Redis", name: cmp.Or(os.Getenv("ROLLRANK_TEST_REDIS_IMAGE"), "redis:8")}
)

// image is a container image that is used until it first fails to start.
type image struct {
	server, name string

	pullOnce sync.Once
	pullErr  error
	failed   atomic.Bool
}

// try reports whether run started a container. The first failure leaves a notice.
func (i *image) try(t T, run func() error) bool {
	t.Helper()
	if i.failed.Load() {
		return false
	}
	i.pullOnce.Do(func() { i.pullErr = i.pull() })
	err := i.pullErr
	if err == nil {
		err = recovering(run)
	}
	if err != nil && !i.failed.Swap(true) {
		notice(t, fmt.Sprintf("USING a local %s, because %s did not start: %s", i.server, i.name, strings.Join(strings.Fields(err.Error()), " ")))
	}
	return err == nil
}

// pull asks once, where testcontainers would retry an unreachable registry for 15 minutes.
func (i *image) pull() error {
	if exec.Command("docker", "image", "inspect", i.name).Run() == nil {
		return nil
	}
	if output, err := exec.Command("docker", "pull", "--quiet", i.name).CombinedOutput(); err != nil {
		return fmt.Errorf("docker pull: %w: %s", err, bytes.TrimSpace(output))
	}
	return nil
}

// recovering is for testcontainers, which panics when it finds no engine.
func recovering(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return run()
}

func labelled() testcontainers.CustomizeRequestOption {
	return testcontainers.WithLabels(map[string]string{runLabel: os.Getenv(envRunDir)})
}

func onLoopback(exposed nat.Port, port int) nat.PortMap {
	return nat.PortMap{exposed: {{HostIP: loopback, HostPort: strconv.Itoa(port)}}}
}

// keep removes a container when the test ends. One that failed to start, or
// whose port is out of reach as on a remote engine, is removed at once.
func keep(t T, started testcontainers.Container, port int, err error) error {
	remove := func() { _ = testcontainers.TerminateContainer(started, testcontainers.StopTimeout(0)) }
	if err == nil {
		err = dial(address(port))
	}
	if err == nil {
		t.Cleanup(remove)
		return nil
	}
	defer remove()
	if logs, logsErr := started.Logs(context.Background()); logsErr == nil {
		defer logs.Close()
		output, _ := io.ReadAll(logs)
		t.Logf("output of the container:\n%s", output[max(0, len(output)-shownLogBytes):])
	}
	return err
}

// removeContainers removes those that a panic, a timeout or an interrupt has left of a run.
func removeContainers(dir string) {
	listed, _ := exec.Command("docker", "ps", "--all", "--quiet", "--filter", "label="+runLabel+"="+dir).Output()
	if ids := strings.Fields(string(listed)); len(ids) > 0 {
		_ = exec.Command("docker", append([]string{"rm", "--force", "--volumes"}, ids...)...).Run()
	}
}

// startKafkaContainer returns nil if no container can start.
func startKafkaContainer(t T) []string {
	port := Port(t)
	started := kafkaImage.try(t, func() error {
		broker, err := kafkamodule.Run(context.Background(), kafkaImage.name, labelled(),
			testcontainers.WithEnv(map[string]string{
				// The module advertises only the first two. Kafka 3.9.0 advertises the
				// controller as it listens, and refuses the module's 0.0.0.0 (KAFKA-18281).
				"KAFKA_LISTENERS":                    "PLAINTEXT://0.0.0.0:9093,BROKER://0.0.0.0:9092,CONTROLLER://localhost:9094",
				"KAFKA_AUTO_CREATE_TOPICS_ENABLE":    "false",
				"KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS": "1000",
				"KAFKA_LOG_RETENTION_MS":             "-1",
			}),
			testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
				host.PortBindings = onLoopback("9093/tcp", port)
			}))
		if broker == nil {
			return err
		}
		return keep(t, broker, port, err)
	})
	if !started {
		return nil
	}
	return []string{address(port)}
}

type redisContainer struct {
	t         T
	container testcontainers.Container
	docker    *testcontainers.DockerClient
}

// startRedisContainer fixes the port and mounts dir, so that a second container
// is the same server after a restart. It returns nil if no container can start.
func startRedisContainer(t T, port int, dir string) redisProcess {
	t.Helper()
	ctx := context.Background()
	var server *redismodule.RedisContainer
	started := redisImage.try(t, func() (err error) {
		server, err = redismodule.Run(ctx, redisImage.name, labelled(),
			testcontainers.WithCmd("redis-server", "--save", ""),
			testcontainers.WithConfigModifier(func(config *container.Config) {
				config.User = fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())
			}),
			testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
				host.Binds, host.PortBindings = []string{dir + ":/data"}, onLoopback("6379/tcp", port)
			}))
		if server == nil {
			return err
		}
		return keep(t, server, port, err)
	})
	if !started {
		return nil
	}
	docker, err := testcontainers.NewDockerClientWithOpts(ctx)
	Must(t, err)
	t.Cleanup(func() { _ = docker.Close() })
	return redisContainer{t: t, container: server, docker: docker}
}

func (c redisContainer) Signal(signal syscall.Signal) {
	if c.state().Running {
		Must(c.t, c.docker.ContainerKill(context.Background(), c.container.GetContainerID(), unix.SignalName(signal)))
	}
}

func (c redisContainer) Kill() {
	c.Signal(syscall.SIGKILL)
	c.Wait()
}

func (c redisContainer) Wait() int {
	Until(c.t, "the Redis container stops", func() bool { return !c.state().Running })
	return c.state().ExitCode
}

func (c redisContainer) Await(check func() error) { Eventually(c.t, check) }

func (c redisContainer) state() *container.State {
	state, err := c.container.State(context.Background())
	Must(c.t, err)
	return state
}
