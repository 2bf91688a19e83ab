package faults

import (
	"cmp"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"rollrank/internal/test/testenv"
)

// format1Release is the commit that released format 1.
const format1Release = "d824651"

// inFormat1 is a deployment of that release with some history, which is then gone from Kafka.
func inFormat1(t *testing.T, options ...option) *deployment {
	d := deploy(t, options...)
	d.binary = testenv.Release(t, format1Release)
	d.start(2)
	for range 3 {
		d.burst()
	}
	d.settle()
	for _, topic := range d.topics {
		var ends kadm.Offsets
		for partition, end := range d.kafka.Ends(topic) {
			ends.AddOffset(topic, partition, end, -1)
		}
		deleted, err := d.kafka.Admin.DeleteRecords(ctx, ends)
		must(t, cmp.Or(err, deleted.Error()))
	}
	d.binary = ""
	return d
}

// finishUpgrade shows that the IDs and streaks from before it are still known.
func (d *deployment) finishUpgrade(old []*instance, frames []gift) {
	d.t.Helper()
	for _, standing := range old {
		standing.AwaitMetric(1, "rollrank_standby")
	}
	d.stop(old...)
	d.send(d.load.recent...)
	for i := range frames {
		frames[i].Count += 20
	}
	d.send(frames...)
	d.finish()
	d.noDeadLetters()
}

func (d *deployment) sendStreak() []gift {
	frames := d.load.combo(d.now())
	d.send(frames...)
	d.settle()
	return frames
}

func TestRollingUpgradeFromFormat1(t *testing.T) {
	t.Parallel()
	for name, setUp := range map[string]func(*testing.T) []option{
		"one Redis": func(*testing.T) []option { return nil },
		"a Cluster": func(t *testing.T) []option { return []option{onCluster(testenv.Cluster(t))} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := inFormat1(t, setUp(t)...)
			old, frames := d.instances, d.sendStreak()
			stop := d.flow(steadyRate)
			d.add()
			d.add()
			stop()
			d.finishUpgrade(old, frames)
		})
	}
}

func TestFaultsDuringTheMigration(t *testing.T) {
	t.Parallel()
	for name, strike := range map[string]func(d *deployment, held *trap, before testenv.Snapshot){
		"kill -9": func(d *deployment, held *trap, _ testenv.Snapshot) {
			d.kill(d.caller(held))
			held.release()
			d.add()
		},
		"a lost reply and a late copy": func(d *deployment, held *trap, _ testenv.Snapshot) {
			held.dropConnection()
			d.settle()
			held.sendCopy()
		},
		"a rollback within it": func(d *deployment, held *trap, _ testenv.Snapshot) {
			snapshot := d.redis.Snapshot()
			lost := held.next(func() {})
			d.redis.Restore(snapshot)
			lost.release()
		},
		"a rollback to format 1 after it": func(d *deployment, held *trap, before testenv.Snapshot) {
			held.release()
			d.burst()
			d.settle()
			d.redis.Restore(before)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := inFormat1(t)
			old, frames, before := d.instances, d.sendStreak(), d.redis.Snapshot()
			held := d.proxy.setTrap(afterRedis, callOf(migrateIDs))
			d.instances = append(slices.Clone(old), d.launch())
			strike(d, held.spring(func() {}), before)
			d.finishUpgrade(old, frames)
		})
	}
}
