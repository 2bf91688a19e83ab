package deploy_test

import (
	"strings"
	"testing"

	"rollrank/internal/test/testenv"
)

func TestAlertRules(t *testing.T) {
	t.Parallel()
	testenv.Output(t, command(t, "promtool", "test", "rules", "alerts_test.yaml"))
}

func TestEveryAlertHasATestAndARunbookEntry(t *testing.T) {
	t.Parallel()
	tests, runbook, manual := read(t, "alerts_test.yaml"), read(t, "../docs/runbook.md"), read(t, "../docs/monitoring.md")
	for _, r := range alertRules(t) {
		entry := "runbook.md#" + strings.ToLower(r.Alert)
		if r.Annotations["runbook_url"] != "docs/"+entry || !strings.Contains(runbook, "\n### "+r.Alert+"\n") {
			t.Errorf("%s does not link to an entry of its own in the runbook", r.Alert)
		}
		// Only a case that expects the alert to fire names its annotations.
		if !strings.Contains(tests, entry) {
			t.Errorf("%s fires in no case of alerts_test.yaml", r.Alert)
		}
		if !strings.Contains(manual, entry) {
			t.Errorf("docs/monitoring.md does not list %s", r.Alert)
		}
	}
}
