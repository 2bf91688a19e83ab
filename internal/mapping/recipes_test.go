package mapping_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"rollrank/internal/dryrun"
	"rollrank/internal/test/testenv"
)

type scores = map[string]float64

// recipeBoards is every board of each recipe on 2023-12-25, as Redis holds it.
var recipeBoards = map[string]map[string]scores{
	"TikTok":          {"diamonds": {"6800000000000000001": 15, "6800000000000000002": 2020}},
	"Bilibili":        {"coins": {"77": 300, "78": 13140}},
	"Douyin":          {"gifters": {"观众甲": 200, "观众乙": 5200}},
	"Twitch":          {"broadcasters": {"90": 1050}, "gifters": {"11": 1000}},
	"YouTube":         {"super_chats": {"UChost": 899}},
	"Debezium":        {"coins": {"7": 99}},
	"CloudEvents":     {"coins": {"anchor-1": 30}},
	"Two shapes":      {"coins": {"ada": 285}},
	"Schema Registry": {"coins": {"anchor-12345": 520 - 20 - 7 + 1000}},
}

var (
	recipePattern = regexp.MustCompile("(?s)^(.*?)\n.*?```yaml\n(.*?)```")
	samplePattern = regexp.MustCompile(`testdata/(samples/.*?\.jsonl)`)
)

func TestRecipes(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "recipes.md"))
	testenv.Must(t, err)
	sections := strings.Split(string(page), "\n## ")[1:]
	if len(sections) != len(recipeBoards) {
		t.Errorf("the page has %d recipes, and the test %d", len(sections), len(recipeBoards))
	}
	for _, section := range sections {
		recipe := recipePattern.FindStringSubmatch(section)
		t.Run(recipe[1], func(t *testing.T) {
			t.Parallel()
			if sample := samplePattern.FindStringSubmatch(section); sample != nil {
				runRecipe(t, recipe[2], sampleRecords(t, sample[1]), recipeBoards[recipe[1]])
				return
			}
			runRecipe(t, strings.Replace(recipe[2], "http://localhost:8081", newRegistry(t).URL(), 1), []*kgo.Record{
				record(framed(avroV1, fixture(t, "avro/gift_v1.bin"))),
				record(framed(avroV2, fixture(t, "avro/gift_v2.bin"))),
				record(framed(protoGift, firstMessage+fixture(t, "protobuf/gift.bin"))),
				record(framed(protoGift, tipMessage+fixture(t, "protobuf/tip.bin"))),
			}, recipeBoards[recipe[1]])
		})
	}
}

func sampleRecords(t *testing.T, name string) (records []*kgo.Record) {
	t.Helper()
	for line := range strings.Lines(fixture(t, name)) {
		sample := record(line)
		if strings.Contains(name, ".kcat.") {
			var err error
			sample, err = dryrun.FromKcat([]byte(line))
			testenv.Must(t, err)
		}
		records = append(records, sample)
	}
	return records
}

// runRecipe sends the records twice, spread over partitions so that their order is lost.
func runRecipe(t *testing.T, recipe string, records []*kgo.Record, boards map[string]scores) {
	t.Helper()
	const partitions = 3
	kafka, redis := testenv.Kafka(t), testenv.Redis(t)
	topic, group := kafka.Topic(partitions), kafka.Group()
	var copies []*kgo.Record
	for i := range 2 * len(records) {
		sent := *records[i%len(records)]
		sent.Topic, sent.Partition = topic, int32(i%partitions)
		copies = append(copies, &sent)
	}
	kafka.ProduceExact(copies...)
	service := testenv.StartService(t, fmt.Sprintf("kafka: {brokers: [%s], group: %s}\nredis: {url: %q}\ntimezone: UTC\n%s",
		kafka.Addr, group, redis.URL, strings.ReplaceAll(recipe, "topics: [gifts]", "topics: ["+topic+"]")))
	service.AwaitReady()
	kafka.AwaitCommitted(group, topic)

	if letters := service.Metrics().Sum("rollrank_events_total", "outcome=dead_lettered"); letters > 0 || len(boards) == 0 {
		t.Errorf("%v dead letters, and %d boards to compare", letters, len(boards))
	}
	for board, want := range boards {
		members, err := redis.Client.ZRangeWithScores(t.Context(), board+":20231225", 0, -1).Result()
		testenv.Must(t, err)
		got := scores{}
		for _, member := range members {
			got[fmt.Sprint(member.Member)] = member.Score
		}
		if !maps.Equal(got, want) {
			t.Errorf("%s is %v, want %v", board, got, want)
		}
	}
}
