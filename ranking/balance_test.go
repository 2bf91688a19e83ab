package ranking

import (
	"strings"
	"testing"

	"rollrank/internal/testenv"
)

func TestUnevenShardsAreReportedWithANamespaceThatSpreadsThem(t *testing.T) {
	t.Parallel()
	config := queryCluster(testenv.Cluster(t).URL, 3)
	config.Namespace = "rollrank"
	advice, err := openForQueries(t, config).Imbalance(t.Context())
	testenv.Must(t, err)
	_, config.Namespace, _ = strings.Cut(advice, "redis.namespace: ")
	store := openForQueries(t, config)
	nodes, err := store.Nodes(t.Context())
	testenv.Must(t, err)
	if again, _ := store.Imbalance(t.Context()); config.Namespace == "" || len(nodes) != 3 || again != "" {
		t.Fatalf("following %q leaves the shards on %v, with advice %q", advice, nodes, again)
	}
	t.Log(advice)
}
