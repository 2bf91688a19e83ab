//go:build containers

package testenv

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/go-connections/nat"
	"github.com/testcontainers/testcontainers-go"
	kafkamodule "github.com/testcontainers/testcontainers-go/modules/kafka"
	redismodule "github.com/testcontainers/testcontainers-go/modules/redis"
	"golang.org/x/sys/unix"
)

const useContainers = true

func startKafkaContainer(t T) []string {
	ctx := context.Background()
	broker, err := kafkamodule.Run(ctx, cmp.Or(os.Getenv("ROLLRANK_TEST_KAFKA_IMAGE"), "confluentinc/confluent-local:7.9.0"),
		testcontainers.WithEnv(map[string]string{
			"KAFKA_AUTO_CREATE_TOPICS_ENABLE":    "false",
			"KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS": "1000",
			"KAFKA_LOG_RETENTION_MS":             "-1",
		}))
	t.Cleanup(func() { _ = testcontainers.TerminateContainer(broker) })
	Must(t, err)
	brokers, err := broker.Brokers(ctx)
	Must(t, err)
	return brokers
}

type redisContainer struct {
	t         T
	container testcontainers.Container
	docker    *testcontainers.DockerClient
}

// startRedisContainer fixes the port and mounts dir, so that a second container
// is the same server after a restart.
func startRedisContainer(t T, port int, dir string) redisProcess {
	t.Helper()
	ctx := context.Background()
	server, err := redismodule.Run(ctx, cmp.Or(os.Getenv("ROLLRANK_TEST_REDIS_IMAGE"), "redis:8"),
		testcontainers.WithCmd("redis-server", "--save", ""),
		testcontainers.WithConfigModifier(func(config *container.Config) {
			config.User = fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())
		}),
		testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
			host.Binds = []string{dir + ":/data"}
			host.PortBindings = nat.PortMap{"6379/tcp": {{HostIP: loopback, HostPort: strconv.Itoa(port)}}}
		}))
	t.Cleanup(func() { _ = testcontainers.TerminateContainer(server, testcontainers.StopTimeout(0)) })
	Must(t, err)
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
