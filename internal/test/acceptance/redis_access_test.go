package acceptance

import (
	"crypto/sha1"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kadm"

	"rollrank/internal/test/testenv"
)

// documentedRights are the commands that the manual grants, each with its +.
func documentedRights(t *testing.T) []string {
	manual, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "security.md"))
	testenv.Must(t, err)
	return regexp.MustCompile(`\+\w+`).FindAllString(regexp.MustCompile("ACL SETUSER[^`]+").FindString(string(manual)), -1)
}

// A URL could not hold this password as it is.
const redisLogin = "username: rollrank, password: '" + redisPassword + "'"
const redisPassword = secret + "/#@?"

func createUser(t *testing.T, server *testenv.RedisServer, rules ...string) {
	rules = slices.Concat([]string{"on", ">" + redisPassword}, documentedRights(t), rules)
	testenv.Must(t, server.Client.ACLSetUser(t.Context(), "rollrank", rules...).Err())
}

func refuseDenials(t *testing.T, server *testenv.RedisServer) {
	t.Helper()
	denials, err := server.Client.ACLLog(t.Context(), 100).Result()
	testenv.Must(t, err)
	for _, denial := range denials {
		t.Errorf("Redis refused the %s %s", denial.Reason, denial.Object)
	}
}

// A script that is refused a command stops with half of its writes done.
func TestDocumentedRightsCoverEveryScript(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join(testenv.Root(t), "lua", "*.lua"))
	testenv.Must(t, err)
	rights, calls := documentedRights(t), 0
	for _, path := range paths {
		script, err := os.ReadFile(path)
		testenv.Must(t, err)
		for _, call := range regexp.MustCompile(`call\('([A-Z]+)'|'([HZ][A-Z]+)'`).FindAllStringSubmatch(string(script), -1) {
			if calls++; !slices.Contains(rights, "+"+strings.ToLower(call[1]+call[2])) {
				t.Errorf("%s calls %s, which docs/security.md does not grant", filepath.Base(path), call[1]+call[2])
			}
		}
	}
	equal(t, "found calls", calls > 0, true)
}

func TestRedisOverTLSNeedsExactlyTheDocumentedRights(t *testing.T) {
	t.Parallel()
	authority, address := newIdentity(t, "authority", nil), testenv.Address(t)
	_, port, _ := net.SplitHostPort(address)
	own := newIdentity(t, "redis", authority)
	server := testenv.Redis(t, "--tls-port", port, "--tls-cert-file", own.certFile, "--tls-key-file", own.file, "--tls-ca-cert-file", authority.certFile)
	createUser(t, server, "~rollrank:*", "~gifts:*", "~low:*")
	d := newDeployment(t, testenv.Kafka(t))
	d.redisKeys = fmt.Sprintf("url: rediss://%s/0, %s, %s", address, redisLogin, tlsKeys(authority, newIdentity(t, "rollrank", authority)))

	// A takeover, with IDs and streaks forgotten soon.
	testenv.Must(t, server.Client.ZAdd(t.Context(), "gifts:all", redis.Z{Member: "old", Score: 1}).Err())
	var offsets kadm.Offsets
	for partition := range int32(3) {
		offsets.AddOffset(d.topic, partition, 0, -1)
	}
	testenv.Must(t, d.kafka.Admin.CommitAllOffsets(t.Context(), d.group, offsets))
	testenv.Must(t, server.Client.ConfigResetStat(t.Context()).Err())
	d.kafkaKeys += ", start: committed"
	d.source = "id: id, time: kafka.timestamp, streak: {key: [to], count: value}"
	d.rest = "timezone: UTC\ndedup: {window: 2s}\nmax_future: 1s"
	first := d.start()
	d.send(gift(1, "a", 5), gift(2, "cheat", 9))
	d.drain()
	first.Stop()
	// A killed instance leaves a pending list for the next one to read. This one has no events.
	testenv.Must(t, server.Client.RPush(t.Context(), "rollrank:pending:left", "", "receipt").Err())
	testenv.Must(t, server.Client.HSet(t.Context(), "rollrank:pending", "left", fmt.Sprintf("%x", sha1.Sum([]byte("receipt")))).Err())

	d.boards += "\n  low: {window: 30d, op: min, ties: first, member: to, score: value}"
	second := d.start()
	printed := []string{d.send(gift(3, "b", 7), gift(4, "cheat", 10))}
	d.drain()
	second.Stop()

	d.boards = strings.ReplaceAll(d.boards, "}", ", banned: [cheat, x, y]}")
	third := d.start()
	d.awaitNoProblems()
	for _, args := range []string{
		"top gifts --ranking competition", "top low", "rank gifts b --around 1", "rank low b", "export gifts", "status",
		"offsets", "offsets --to latest --yes",
	} {
		printed = append(printed, d.run(0, "", strings.Fields(args)...))
	}
	commandsUsed := func() string { return server.Client.Info(t.Context(), "commandstats").Val() }
	testenv.Until(t, "the bans", func() bool {
		return scores(t, server, "gifts:all")["cheat"] == 0 && strings.Contains(commandsUsed(), "cmdstat_zrem:")
	})
	printed = append(printed, d.run(0, "", "drop", "low", "--yes"))
	testenv.Eventually(t, func() error {
		used := commandsUsed()
		if unused := slices.DeleteFunc(documentedRights(t), func(right string) bool { return strings.Contains(used, "cmdstat_"+right[1:]+":") }); len(unused) > 0 {
			return fmt.Errorf("granted but never used: %v", unused)
		}
		return nil
	})
	third.Stop()
	equal(t, "board", scores(t, server, "gifts:all"), map[string]int64{"old": 1, "a": 5, "b": 7})
	refuseDenials(t, server)
	refuseSecret(t, strings.Join(printed, "")+first.Logs()+second.Logs()+third.Logs())

	d.redisKeys = strings.Replace(d.redisKeys, secret, secret+"x", 1)
	d.failStart("no access to Redis at rediss://" + address)
	refuseSecret(t, d.run(1, "WRONGPASS", "top", "gifts"))
	d.redisKeys = fmt.Sprintf("url: rediss://rollrank:%s@%s", secret, address)
	refuseSecret(t, d.run(1, "certificate", "top", "gifts"))
}

func (d *deployment) countOneGift() {
	service := d.start()
	d.send(gift(1, "a", 12345))
	d.drain()
	output := d.run(0, "12345", "top", "gifts") + d.run(0, "12345", "export", "gifts") + d.run(0, "gifts", "status")
	equal(d.t, "status", service.Stop(), 0)
	refuseSecret(d.t, output+service.Logs())
}

func TestClusterWithTheDocumentedRights(t *testing.T) {
	t.Parallel()
	cluster := testenv.Cluster(t)
	for _, master := range cluster.Masters {
		createUser(t, master, "+cluster|slots", "+cluster|shards", "+command", "+ping", "~{rollrank:*}:*")
	}
	d := newDeployment(t, testenv.Kafka(t))
	d.redisKeys = fmt.Sprintf("mode: cluster, shards: 3, url: %q, %s", cluster.URL, redisLogin)
	d.countOneGift()
	for _, master := range cluster.Masters {
		refuseDenials(t, master)
	}
}

func TestSentinelWithItsOwnPassword(t *testing.T) {
	t.Parallel()
	set := testenv.Sentinel(t)
	createUser(t, set.Master, "+select", "~rollrank:*", "~gifts:*")
	createUser(t, set.Replica, "+select", "~rollrank:*", "~gifts:*")
	testenv.Must(t, set.Sentinel.Client.ACLSetUser(t.Context(), "default", "resetpass", ">"+secret).Err())
	d := newDeployment(t, testenv.Kafka(t))
	d.redisKeys = fmt.Sprintf("mode: sentinel, url: '%s&db=1', sentinel_password: %s, %s", set.URL, secret, redisLogin)
	d.countOneGift()
	refuseDenials(t, set.Master)
}
