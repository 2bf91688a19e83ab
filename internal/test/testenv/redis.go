package testenv

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
)

// RedisServer is one test's own Redis. It saves only when told to.
type RedisServer struct {
	Addr string
	URL  string
	// Client has the password of --requirepass, and survives restarts.
	Client *redis.Client

	t      T
	port   int
	dir    string
	args   []string
	server redisProcess
}

// redisProcess is a local process or a container.
type redisProcess interface {
	Signal(syscall.Signal)
	Kill()
	Wait() int
	Await(check func() error)
}

// Redis starts an empty server, with arguments such as "--maxmemory", "8mb".
func Redis(t T, args ...string) *RedisServer {
	t.Helper()
	r := &RedisServer{t: t, port: Port(t), dir: tempDir(t), args: args}
	r.Addr = address(r.port)
	r.URL = "redis://" + r.Addr + "/0"
	options := &redis.Options{Addr: r.Addr, ReadTimeout: Patience, ContextTimeoutEnabled: true}
	if i := slices.Index(args, "--requirepass"); i >= 0 {
		options.Password = args[i+1]
	}
	r.Client = redis.NewClient(options)
	t.Cleanup(func() { _ = r.Client.Close() })
	r.Start()
	return r
}

// Start runs a stopped server again, on the same port and from its last save.
func (r *RedisServer) Start() {
	r.t.Helper()
	r.server = nil
	// Arguments may name files and ports of this machine, which a container cannot reach.
	if len(r.args) == 0 && os.Getenv(EnvRedisServer) == "" {
		r.server = startRedisContainer(r.t, r.port, r.dir)
	}
	if r.server == nil {
		args := slices.Concat(r.args, []string{"--bind", loopback, "--port", strconv.Itoa(r.port), "--dir", r.dir})
		if !slices.Contains(args, "--sentinel") {
			args = append([]string{"--save", "", "--repl-diskless-sync-delay", "0"}, args...)
		}
		r.server = Start(r.t, exec.Command(redisBinary(r.t), args...))
	}
	r.server.Await(func() error { return dial(r.Addr) })
	r.server.Await(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		// A server that asks for another login is up, too.
		if err := r.Client.Ping(ctx).Err(); !redis.IsAuthError(err) {
			return err
		}
		return nil
	})
}

func redisBinary(t T) string {
	t.Helper()
	if path := os.Getenv(EnvRedisServer); path != "" {
		return path
	}
	path, err := install(t, "redis-server", "redis", "redis-server")
	Must(t, err)
	return path
}

// Stop saves and shuts down, so that Start finds everything.
func (r *RedisServer) Stop() {
	r.t.Helper()
	Must(r.t, r.Client.ConfigSet(context.Background(), "save", "86400 1").Err())
	r.server.Signal(syscall.SIGTERM)
	r.server.Wait()
}

// Kill is kill -9: Start finds only what was last saved.
func (r *RedisServer) Kill() { r.server.Kill() }

// Freeze suspends the server, with its connections left open.
func (r *RedisServer) Freeze() { r.server.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (r *RedisServer) Thaw() { r.server.Signal(syscall.SIGCONT) }

// Snapshot is the content of an RDB file.
type Snapshot []byte

// Snapshot saves the present data.
func (r *RedisServer) Snapshot() Snapshot {
	r.t.Helper()
	Must(r.t, r.Client.Save(context.Background()).Err())
	snapshot, err := os.ReadFile(r.snapshotPath())
	Must(r.t, err)
	return snapshot
}

// Restore kills the server and starts it from a snapshot.
func (r *RedisServer) Restore(snapshot Snapshot) {
	r.t.Helper()
	r.Kill()
	Must(r.t, os.WriteFile(r.snapshotPath(), snapshot, 0o600))
	r.Start()
}

func (r *RedisServer) snapshotPath() string { return filepath.Join(r.dir, "dump.rdb") }

// Info is one field of INFO, such as "role", or empty if the server is away.
func (r *RedisServer) Info(field string) string {
	for _, section := range r.Client.InfoMap(context.Background()).Val() {
		if value, ok := section[field]; ok {
			return value
		}
	}
	return ""
}

// Replica starts a server that follows this one, and waits until it is in step.
func (r *RedisServer) Replica(args ...string) *RedisServer {
	r.t.Helper()
	replica := Redis(r.t, slices.Concat(args, []string{"--replicaof", loopback, strconv.Itoa(r.port)})...)
	replica.AwaitSync()
	return replica
}

// AwaitSync waits until a replica has loaded its master's data and follows it.
func (r *RedisServer) AwaitSync() {
	r.t.Helper()
	Until(r.t, r.Addr+" follows its master", func() bool { return r.Info("master_link_status") == "up" })
}
