package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"testing"
	"time"

	"rollrank/internal/kafka"
	"rollrank/internal/test/testenv"
	"rollrank/ranking"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func getJSON[Reply any](ctx context.Context, url string, reply *Reply) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

func TestDemoFillsEveryBoardAndKeepsThemMoving(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	started, ended := make(chan Demo), make(chan error, 1)
	go func() {
		ended <- Run(ctx, testenv.Address(t), slog.New(slog.NewTextHandler(t.Output(), nil)), func(ctx context.Context, running Demo) error {
			started <- running
			<-ctx.Done()
			return nil
		})
	}()
	var running Demo
	select {
	case running = <-started:
	case err := <-ended:
		t.Fatal(err)
	}
	defer func() {
		stop()
		testenv.Must(t, <-ended)
	}()

	type scores = map[string]json.Number
	read := func(board ranking.Board) (scores, error) {
		url := running.URL + "v1/boards/" + board.Name + "/top?limit=1000"
		if board.Scoped {
			url += "&scope=1001"
		}
		var page struct {
			Entries []struct {
				Member string
				Score  json.Number
			}
		}
		err := getJSON(ctx, url, &page)
		found := scores{}
		for _, entry := range page.Entries {
			found[entry.Member] = entry.Score
		}
		return found, err
	}
	await := func(board ranking.Board, what string, enough func(scores) bool) (found scores) {
		testenv.Eventually(t, func() (err error) {
			if found, err = read(board); err == nil && !enough(found) {
				err = fmt.Errorf("%s is not %s: %v", board.Name, what, found)
			}
			return err
		})
		return found
	}
	boards := running.Store.Options().Boards
	for _, board := range boards {
		await(board, "full", func(found scores) bool { return len(found) >= 10 })
	}
	for range 5 {
		before := await(boards[0], "whole", func(found scores) bool { return len(found) == len(streamers) })
		await(boards[0], "moving", func(found scores) bool { return !maps.Equal(found, before) })
	}
}

func TestGeneratorGivesANewTopicItsHistoryOnce(t *testing.T) {
	broker, topic := testenv.Kafka(t), testenv.Unique("gifts")
	config := kafka.Config{Brokers: broker.Brokers}
	first, err := NewGenerator(t.Context(), config, topic)
	testenv.Must(t, err)
	defer broker.DeleteTopic(topic)
	first.Close()
	past := int(testenv.Offsets{}.Behind(broker.Ends(topic)))

	ids, oldest := map[string]bool{}, time.Now().UnixMilli()
	for _, record := range broker.Read(topic, past) {
		var event struct {
			ID        string `json:"event_id"`
			Timestamp int64  `json:"timestamp"`
			Anchor    string `json:"anchor_id"`
			Gifter    string `json:"gifter_id"`
			Room      int    `json:"room_id"`
			Value     int    `json:"value"`
		}
		testenv.Must(t, json.Unmarshal(record.Value, &event))
		if event.Anchor == "" || event.Gifter == "" || event.Room == 0 || event.Value <= 0 {
			t.Fatalf("%s lacks a field", record.Value)
		}
		ids[event.ID], oldest = true, min(oldest, event.Timestamp)
	}
	if age := time.Since(time.UnixMilli(oldest)).Round(24 * time.Hour); len(ids) != first.Sent() || past == len(ids) || age != history {
		t.Errorf("%d records have %d IDs and go back %s; want %d gifts over a week, some of them twice", past, len(ids), age, first.Sent())
	}

	second, err := NewGenerator(t.Context(), config, topic)
	testenv.Must(t, err)
	defer second.Close()
	if second.Sent() > 0 {
		t.Errorf("a restart sent %d past gifts again", second.Sent())
	}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- second.Run(ctx, 1000) }()
	broker.Read(topic, past+100)
	stop()
	testenv.Must(t, <-ended)
}
