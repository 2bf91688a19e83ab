package testenv

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"
)

// MasterName is what Sentinel calls the master.
const MasterName = "boards"

// SentinelSet is a master, its replica and one Sentinel. Master and Replica
// keep their names after a failover.
type SentinelSet struct {
	Master, Replica, Sentinel *RedisServer
	// URL is in go-redis's failover form.
	URL string
	// Client follows the master.
	Client *redis.Client

	t     T
	admin *redis.SentinelClient
}

// Sentinel starts a set that fails over once the master has been away for a
// second. The arguments go to both data servers.
func Sentinel(t T, args ...string) *SentinelSet {
	t.Helper()
	// With an argument, the master is a local process that the others can reach.
	args = slices.Concat(args, []string{"--replica-announce-ip", loopback})
	s := &SentinelSet{t: t, Master: Redis(t, args...)}
	s.Replica = s.Master.Replica(args...)
	s.Sentinel = Redis(t, WriteFile(t, "sentinel.conf", fmt.Sprintf(`
sentinel monitor %[1]s %[2]s %[3]d 1
sentinel down-after-milliseconds %[1]s 1000
sentinel failover-timeout %[1]s 5000
`, MasterName, loopback, s.Master.port)), "--sentinel")
	s.URL = fmt.Sprintf("redis://%s/0?master_name=%s", s.Sentinel.Addr, MasterName)
	s.admin = redis.NewSentinelClient(&redis.Options{Addr: s.Sentinel.Addr})
	s.Client = redis.NewFailoverClient(&redis.FailoverOptions{MasterName: MasterName, SentinelAddrs: []string{s.Sentinel.Addr}})
	t.Cleanup(func() { _, _ = s.Client.Close(), s.admin.Close() })
	s.AwaitReplica()
	return s
}

// AwaitReplica waits until Sentinel knows of a replica that it could promote.
func (s *SentinelSet) AwaitReplica() {
	s.t.Helper()
	Until(s.t, "Sentinel sees a healthy replica", func() bool {
		return slices.ContainsFunc(s.admin.Replicas(context.Background(), MasterName).Val(), func(replica map[string]string) bool {
			return replica["flags"] == "slave" && replica["master-link-status"] == "ok"
		})
	})
}

// AwaitMaster waits until Sentinel names server as the master.
func (s *SentinelSet) AwaitMaster(server *RedisServer) {
	s.t.Helper()
	Until(s.t, "Sentinel promotes "+server.Addr, func() bool {
		hostAndPort := s.admin.GetMasterAddrByName(context.Background(), MasterName).Val()
		return len(hostAndPort) == 2 && hostAndPort[0]+":"+hostAndPort[1] == server.Addr
	})
}
