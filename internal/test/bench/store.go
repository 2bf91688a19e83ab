package main

import (
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"rollrank/internal/test/testenv"
)

// deployment is how Redis is set up.
type deployment int

const (
	standalone deployment = iota
	distant
	durable
	clustered
)

// store is a fresh Redis for one run.
type store struct {
	// addr is where the consumer connects.
	addr string
	// client is the benchmark's own, and is never delayed.
	client    redis.UniversalClient
	masters   []*testenv.RedisServer
	namespace string
}

func startStore(t testenv.T, kind deployment) store {
	if kind == clustered {
		cluster := testenv.Cluster(t)
		return store{addr: cluster.Masters[0].Addr, client: cluster.Client, masters: cluster.Masters, namespace: spreadNamespace(cluster)}
	}
	var args []string
	if kind == durable {
		args = []string{"--appendonly", "yes"}
	}
	server := testenv.Redis(t, args...)
	s := store{addr: server.Addr, client: server.Client, masters: []*testenv.RedisServer{server}, namespace: "rollrank"}
	switch kind {
	case durable:
		server.Replica()
	case distant:
		s.addr = startDelayingProxy(t, server.Addr)
	}
	return s
}

// spreadNamespace finds a name whose hash tags fall on different masters.
func spreadNamespace(cluster *testenv.RedisCluster) string {
	for attempt := 0; ; attempt++ {
		namespace := "rollrank" + strconv.Itoa(attempt)
		used := map[*testenv.RedisServer]bool{}
		for shard := range cluster.Masters {
			used[cluster.MasterOf(hashTag(namespace, shard))] = true
		}
		if len(used) == len(cluster.Masters) {
			return namespace
		}
	}
}

func hashTag(namespace string, shard int) string { return fmt.Sprintf("{%s:%d}:", namespace, shard) }

// key is a board key's name on the first shard.
func (s store) key(name string) string {
	if len(s.masters) > 1 {
		return hashTag(s.namespace, 0) + name
	}
	return name
}

// info adds up some numeric fields of INFO, for each master.
func (s store) info(t testenv.T, fields ...string) []float64 {
	sums := make([]float64, len(s.masters))
	for i, master := range s.masters {
		for _, field := range fields {
			value, err := strconv.ParseFloat(master.Info(field), 64)
			testenv.Must(t, err)
			sums[i] += value
		}
	}
	return sums
}

// meterCPU returns a function that gives the seconds each master has used since.
func (s store) meterCPU(t testenv.T) (since func() []float64) {
	fields := []string{"used_cpu_sys", "used_cpu_user", "used_cpu_sys_children", "used_cpu_user_children"}
	before := s.info(t, fields...)
	return func() []float64 {
		used := s.info(t, fields...)
		for i := range used {
			used[i] -= before[i]
		}
		return used
	}
}
