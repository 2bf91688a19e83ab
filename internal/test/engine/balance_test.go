package engine

import (
	"strings"
	"testing"

	"rollrank/internal/test/testenv"
	"rollrank/ranking/store"
)

func TestUnevenShardsAreReportedWithANamespaceThatSpreadsThem(t *testing.T) {
	t.Parallel()
	config := store.RedisConfig{URL: testenv.Cluster(t).URL, Mode: store.ModeCluster, Shards: 3, Namespace: "rollrank"}
	open := func() *store.Store { return (&rig{t: t, options: store.Options{Redis: config}}).open() }
	advice, err := open().Imbalance(t.Context())
	testenv.Must(t, err)
	_, config.Namespace, _ = strings.Cut(advice, "redis.namespace: ")
	db := open()
	nodes, err := db.Nodes(t.Context())
	testenv.Must(t, err)
	if again, _ := db.Imbalance(t.Context()); config.Namespace == "" || len(nodes) != 3 || again != "" {
		t.Fatalf("following %q leaves the shards on %v, with advice %q", advice, nodes, again)
	}
	t.Log(advice)
}
