package faults

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"rollrank/internal/test/testenv"
)

// instance is one process of the service.
type instance struct {
	*testenv.Service
	entrance *entrance
}

// launch does not wait, nor count the instance as one of the deployment's.
func (d *deployment) launch(env ...string) *instance {
	d.t.Helper()
	if d.clockFile != "" {
		env = append(env, "ROLLRANK_TEST_CLOCK="+d.clockFile)
	}
	options := testenv.ServiceOptions{Env: env, Binary: d.binary}
	if len(env) > 0 {
		options.Tags = []string{"testclock"}
	}
	entrance := d.proxy.newEntrance(d.servers)
	return &instance{Service: testenv.StartServiceWith(d.t, d.configFor(entrance.ports.Replace(d.redisURL)), options), entrance: entrance}
}

// add starts an instance, and waits until it is ready.
func (d *deployment) add(env ...string) *instance {
	d.t.Helper()
	added := d.launch(env...)
	added.AwaitReady()
	d.instances = append(d.instances, added)
	return added
}

// start adds instances all at once, and waits until each has its share of the partitions.
func (d *deployment) start(count int) *deployment {
	d.t.Helper()
	for range count {
		d.instances = append(d.instances, d.launch())
	}
	for _, started := range d.instances {
		started.AwaitReady()
	}
	d.awaitBalance()
	return d
}

func (i *instance) partitions() int { return int(i.Metrics().Sum("rollrank_assigned_partitions")) }

func (d *deployment) awaitBalance() {
	d.t.Helper()
	testenv.Eventually(d.t, func() error {
		var shares []int
		unowned := int(d.load.partitions[gifts] + d.load.partitions[combos])
		for _, running := range d.instances {
			share := running.partitions()
			shares, unowned = append(shares, share), unowned-share
		}
		if unowned != 0 || slices.Max(shares)-slices.Min(shares) > 1 {
			return fmt.Errorf("the instances hold %v partitions", shares)
		}
		return nil
	})
}

func (d *deployment) remove(gone *instance) {
	d.instances = slices.DeleteFunc(slices.Clone(d.instances), func(other *instance) bool { return other == gone })
}

func (d *deployment) kill(victim *instance) {
	victim.Kill()
	d.remove(victim)
}

func (d *deployment) stop(stopped ...*instance) {
	d.t.Helper()
	for _, running := range stopped {
		equal(d.t, "exit status after SIGTERM", running.Stop(), 0)
		d.remove(running)
	}
}

func (d *deployment) stopAll() {
	d.t.Helper()
	d.stop(d.instances...)
}

// caller is the instance whose call a trap holds.
func (d *deployment) caller(held *trap) *instance {
	return d.instances[slices.IndexFunc(d.instances, func(running *instance) bool { return running.entrance == held.entrance })]
}

// metric is a sum over the instances.
func (d *deployment) metric(name string, labels ...string) (sum float64) {
	d.t.Helper()
	for _, running := range d.instances {
		sum += running.Metrics().Sum(name, labels...)
	}
	return sum
}

func (d *deployment) awaitMetric(want float64, name string, labels ...string) {
	d.t.Helper()
	testenv.Eventually(d.t, func() error {
		hasSeries := func(running *instance) bool { return running.Metrics().Has(name) }
		if got := d.metric(name, labels...); got != want || !slices.ContainsFunc(d.instances, hasSeries) {
			return fmt.Errorf("%s%v is %v, want %v", name, labels, got, want)
		}
		return nil
	})
}

func (d *deployment) awaitRise(above float64, name string, labels ...string) {
	d.t.Helper()
	testenv.Until(d.t, fmt.Sprint(name, labels, " rises"), func() bool { return d.metric(name, labels...) > above })
}

func (d *deployment) awaitLog(text string) {
	d.t.Helper()
	testenv.Until(d.t, "an instance logs "+text, func() bool {
		return slices.ContainsFunc(d.instances, func(running *instance) bool { return strings.Contains(running.Logs(), text) })
	})
}

// refusesToStart launches an instance that must exit 2, saying why.
func (d *deployment) refusesToStart(phrases ...string) {
	d.t.Helper()
	refused := d.launch()
	equal(d.t, "exit status of a refused start", refused.Wait(), 2)
	says(d.t, refused.Logs(), phrases...)
}

// command runs rollrank with the deployment's configuration, and demands an exit status.
func (d *deployment) command(status int, input string, args ...string) testenv.Result {
	d.t.Helper()
	var stdout strings.Builder
	cmd := exec.Command(testenv.Binary(d.t), append(args, "--config", testenv.WriteFile(d.t, "config.yaml", d.config()))...)
	cmd.Stdin, cmd.Stdout = strings.NewReader(input), &stdout
	process := testenv.Start(d.t, cmd)
	result := testenv.Result{Code: process.Wait(), Stdout: stdout.String(), Stderr: process.Logs()}
	if result.Code != status {
		d.t.Fatalf("rollrank %v exited %d, want %d:\n%s%s", args, result.Code, status, result.Stdout, result.Stderr)
	}
	return result
}
