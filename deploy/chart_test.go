package deploy_test

import (
	"encoding/base64"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"rollrank/internal/test/testenv"
)

func TestChartLints(t *testing.T) {
	t.Parallel()
	testenv.Output(t, command(t, "helm", "lint", "--strict", chart))
	testenv.Output(t, command(t, "helm", "lint", "--strict", chart, "--values", exampleValues, "--values", everythingValues))
}

func TestChartAsksForAConfiguration(t *testing.T) {
	t.Parallel()
	helm := testenv.Start(t, command(t, "helm", "template", chart))
	if helm.Wait() == 0 || !strings.Contains(helm.Logs(), "config is empty") {
		t.Error("want a refusal that names config")
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for values, cause := range map[string]string{
		`replicaCount: 3`:                                                   "replicaCount",
		`keda: {minReplicas: 0}`:                                            "minReplicas",
		`keda: {enabled: true, minReplicas: 9}`:                             "above keda.maxReplicas",
		`terminationGracePeriodSeconds: 20`:                                 "terminationGracePeriodSeconds",
		`resources: {limits: {memory: 1G}}`:                                 "memory",
		`config: {boards: {b: {banned: [7123456789012345678]}}}`:            "banned",
		`config: {boards: {b: {member: y}}}`:                                "member",
		`config: {redis: {password: hunter2}}`:                              "holds a password",
		`config: {redis: {url: "redis://:hunter2@redis"}}`:                  "holds a password",
		`config: {http: {token: hunter2}}`:                                  "holds a password",
		`{keda: {enabled: true}, config: {kafka: {group: "${GROUP}"}}}`:     "KEDA cannot use",
		`prometheusRule: {enabled: true, overrides: {RollrankTypo: {}}}`:    "no alert RollrankTypo",
		`{keda: {enabled: true}, config: {kafka: {tls: {ca_file: a.crt}}}}`: "/secrets/NAME/KEY",
	} {
		helm := testenv.Start(t, helmTemplate(t, values))
		if helm.Wait() == 0 || !strings.Contains(helm.Logs(), cause) || strings.Contains(helm.Logs(), "hunter2") {
			t.Errorf("%s: want a refusal that names %q and no secret, got:\n%s", values, cause, helm.Logs())
		}
	}
}

func TestReadsNeedATokenUnlessAllowed(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		`{}`:                          "/secrets/prod-rollrank-token/token",
		`config: {http: {token: ""}}`: "/secrets/prod-rollrank-token/token",
		`config: {http: {token_file: /secrets/mine/token}}`: "/secrets/mine/token",
		`allowAnonymousReads: true`:                         "",
	} {
		config := object[withData](t, render(t, values), "ConfigMap/prod-rollrank").Data["config.yaml"]
		if got := parse[struct{ HTTP map[string]string }](t, config).HTTP["token_file"]; got != want {
			t.Errorf("%s: token_file is %q, want %q", values, got, want)
		}
	}
}

func TestPodsRestartOnlyWhenTheirFilesChange(t *testing.T) {
	t.Parallel()
	checksum := func(values string) string {
		return object[deployment](t, render(t, values), "Deployment/prod-rollrank").Spec.Template.Metadata.Annotations["checksum/config"]
	}
	before := checksum(`{}`)
	for values, restarts := range map[string]bool{
		`replicas: 5`:                 false,
		`config: {timezone: UTC}`:     true,
		`files: {banned.txt: "1001"}`: true,
	} {
		if changed := checksum(values) != before; changed != restarts {
			t.Errorf("%s: checksum changed: %v, want %v", values, changed, restarts)
		}
	}
}

func TestNetworkPolicyWithNoPeersAdmitsNobody(t *testing.T) {
	t.Parallel()
	objects := render(t, `networkPolicy: {enabled: true, from: []}`)
	if rules := object[struct{ Spec struct{ Ingress []yaml.Node } }](t, objects, "NetworkPolicy/prod-rollrank").Spec.Ingress; len(rules) > 0 {
		t.Errorf("%d ingress rules, want none", len(rules))
	}
}

func TestKEDAConnectsAsRollrankDoes(t *testing.T) {
	t.Parallel()
	objects := render(t, read(t, everythingValues))
	if replicas := object[deployment](t, objects, "Deployment/prod-rollrank").Spec.Replicas; replicas != nil {
		t.Errorf("replicas is %d: each upgrade would undo KEDA's scaling", *replicas)
	}

	type scaledObject struct {
		Spec struct {
			Triggers []struct{ Metadata map[string]string }
		}
	}
	trigger := object[scaledObject](t, objects, "ScaledObject/prod-rollrank").Spec.Triggers[0].Metadata
	for key, want := range map[string]string{
		"bootstrapServers": "kafka:9092", "consumerGroup": "rollrank", "lagThreshold": "2000000", "tls": "enable", "sasl": "scram_sha512",
	} {
		if trigger[key] != want {
			t.Errorf("%s is %q, want %q", key, trigger[key], want)
		}
	}

	type authentication struct {
		Spec struct {
			References []struct{ Parameter, Name, Key string } `yaml:"secretTargetRef"`
		}
	}
	got := map[string]string{}
	for _, reference := range object[authentication](t, objects, "TriggerAuthentication/prod-rollrank").Spec.References {
		got[reference.Parameter] = reference.Name + " " + reference.Key
	}
	want := map[string]string{
		"ca": "main-cluster-ca-cert ca.crt", "cert": "gift-reader user.crt", "key": "gift-reader user.key",
		"username": "prod-rollrank-keda username", "password": "gift-reader password",
	}
	if !maps.Equal(got, want) {
		t.Errorf("KEDA reads %v, want %v", got, want)
	}
	if username := secretValue(t, objects, "prod-rollrank-keda", "username"); username != "gift-reader" {
		t.Errorf("the username is %q", username)
	}
}

func secretValue(t *testing.T, objects manifests, name, key string) string {
	t.Helper()
	value, err := base64.StdEncoding.DecodeString(object[withData](t, objects, "Secret/"+name).Data[key])
	testenv.Must(t, err)
	return string(value)
}

func TestPrometheusRuleIsTheRulesFileForOneRelease(t *testing.T) {
	t.Parallel()
	want := slices.DeleteFunc(alertRules(t), func(r rule) bool { return r.Alert == "RollrankStandby" })
	for i, r := range want {
		want[i].Expr = replace(t, r.Expr, `job="rollrank"`, `job="prod-rollrank", namespace="games"`)
		r.Annotations["runbook_url"] = "https://wiki.example.com/rollrank#" + strings.ToLower(r.Alert)
		if r.Alert == "RollrankDelayed" {
			want[i].For, r.Labels["team"] = "20m", "games"
		}
	}
	objects := render(t, read(t, everythingValues))
	if got := object[struct{ Spec ruleGroups }](t, objects, "PrometheusRule/prod-rollrank").Spec.Groups[0].Rules; !reflect.DeepEqual(got, want) {
		t.Errorf("the rules are\n%v\nwant\n%v", got, want)
	}
}
