package acceptance

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"rollrank/internal/test/testenv"
)

func TestSendTurnsASpreadsheetIntoKeyedEvents(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, testenv.Kafka(t))
	d.source = "id: [file, row], time: time"
	file := testenv.WriteFile(t, "Gifts.CSV", "\ufeffGifts of January;;\r\n;;\r\nTime;To;Value\r\n02/01/2024;007;1.200\r\n;;\r\n03/01/2024;;n/a\r\n")
	args := []string{"send", file, "--topic", d.topic, "--row-field", "row", "--set", "file=jan", "--key-field", "to", "--day-first", "time", "--decimal-comma", "value"}

	d.run(1, "nothing was sent: mend these lines, or leave them out with --skip-bad-lines:\n  line 6 has \"n/a\"", args...)
	equal(t, "records", d.count(d.topic), 0)

	d.run(0, "left out 1 bad line:\n  line 6", append(args, "--skip-bad-lines")...)
	record := d.kafka.Read(d.topic, 1)[0]
	equal(t, "record", string(record.Key)+" "+string(record.Value), `007 {"file":"jan","row":1,"time":"2024-01-02","to":"007","value":"1200"}`)

	// Without the option the date is not guessed, and the user hears of it at once.
	d.run(0, "will dead-letter 2 events:\n  line 4 (bad_time)", append(args[:10], "--decimal-point", "value")...)
}

func TestSendRefusesBeforeItProduces(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, testenv.Kafka(t), "max.message.bytes=2000")
	file := func(lines ...string) string { return testenv.WriteFile(t, "events.jsonl", strings.Join(lines, "\n")) }
	d.run(1, "line 2 needs", "send", file(gift(1, "a", 1), gift(2, strings.Repeat("a", 2000), 1)), "--topic", d.topic)
	d.run(1, "no events", "send", file(), "--topic", d.topic)
	equal(t, "records", d.count(d.topic), 0)

	// The group's dead-letter topic is a name that the test cleans up.
	d.run(1, "does not exist: check the name, or add --create-topic", "send", file("{}"), "--topic", d.deadLetters())
	d.run(0, `"sent":1`, "send", file("{}"), "--topic", d.deadLetters(), "--create-topic", "--json")

	var events []string
	for id := range 500 {
		events = append(events, gift(id, testenv.Unique("a"), 1))
	}
	d.send(events...)
	equal(t, "records in batches that fit the topic", d.count(d.topic), 500)
}

func TestSendSaysWhereKafkaRefused(t *testing.T) {
	t.Parallel()
	// A compacted topic refuses a record that has no key.
	d := newDeployment(t, testenv.Kafka(t), "cleanup.policy=compact")
	file := testenv.WriteFile(t, "events.jsonl", "\n"+gift(1, "a", 1))
	d.run(1, "every event before line 2 was sent, and some later ones may be", "send", file, "--topic", d.topic)
}

func TestSendSaysHowFarAPipeGot(t *testing.T) {
	t.Parallel()
	d := newDeployment(t, testenv.Kafka(t))
	pipe := func(text string) *testenv.Process {
		cmd := exec.Command(testenv.Binary(t), "send", "-", "--topic", d.topic, "--config", testenv.WriteFile(t, "config.yaml", d.config()))
		in, err := cmd.StdinPipe()
		testenv.Must(t, err)
		process := testenv.Start(t, cmd)
		_, err = io.WriteString(in, text)
		testenv.Must(t, err)
		return process
	}
	broken := pipe(fmt.Sprintf("%s\n\n%s\n{oops\n%s\n", gift(1, "a", 1), gift(2, "a", 1), gift(3, "a", 1)))
	equal(t, "status", broken.Wait(), 1)
	broken.AwaitLog("every event up to line 3 was sent, and none after it: line 4 is not JSON")
	equal(t, "records", d.count(d.topic), 2)

	open := pipe(gift(4, "a", 1) + "\n")
	d.kafka.Read(d.topic, 3)
	equal(t, "status", open.Stop(), 1)
	open.AwaitLog("every event up to line 1 was sent, and none after it")
}
